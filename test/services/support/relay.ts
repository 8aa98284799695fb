import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** The network between Node-RED and a database's `node`, for the length of a test. */
export async function startRelay(node, host = '127.0.0.1', port = 0) {
  const target = Number(new URL(node.url).port);
  const links = new Set<any>();
  let trap;
  const server = createServer((near) => {
    const far = connect(target, '127.0.0.1');
    const link = { silent: false, doomed: false, cut: () => [near.destroy(), far.destroy()] };
    links.add(link);
    for (const socket of [near, far]) socket.setNoDelay().on('error', link.cut).on('close', link.cut);
    near.on('close', () => links.delete(link));
    near.on('data', (bytes) => {
      if (trap && bytes.includes(trap)) [link.doomed, trap] = [true, undefined];
      if (!link.silent) far.write(bytes);
    });
    far.on('data', (bytes) => {
      if (link.doomed) link.cut();
      else if (!link.silent) near.write(bytes);
    });
  });
  await once(server.listen(port, host), 'listening');
  const cut = () => links.forEach((link) => link.cut());
  const stop = () => {
    server.close();
    cut();
  };
  onTestFinished(stop);
  const own = (server.address() as any).port;
  return {
    port: own,
    node: { ...node, url: node.url.replace(`:${target}`, `:${own}`) },
    connections: () => links.size,
    cut,
    stop,
    /** Drops what the open connections carry and tells neither end, as a firewall that has forgotten them does. */
    silence: () => links.forEach((link) => (link.silent = true)),
    /** Lets the next request that holds this text through, and cuts its connection in place of the reply. */
    loseReplyTo: (text) => void (trap = text),
  };
}
