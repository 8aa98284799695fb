import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createRestClient, createTable } from '../../kps-store/support';
import { CATALOG, client } from '../../stream-view-format/support';
import { waitForListenerPort } from '../../support/gateway';
import { request } from '../../support/node-red';
import { startRequest, formatRequestHead, MB, red, useNodeRed } from './support';

useNodeRed();

/** Sends all but the end of a body at once, then a line end every 10 s. Gives the reply's status. */
async function sendSlowBody(port, path, start, seconds) {
  const lineEnds = seconds / 10;
  const socket = await startRequest(
    port,
    formatRequestHead(path, `Content-Length: ${start.length + lineEnds}`, 'Connection: close') + start,
  );
  // By the clock, so that a busy machine does not add up delays.
  const timers = Array.from({ length: lineEnds }, (_, n) =>
    setTimeout(() => socket.write('\n'), (n + 1) * 10_000),
  );
  const response = await text(socket).finally(() => timers.forEach(clearTimeout));
  return Number(response.split(' ')[1]);
}

async function sendSlowHeaders(port, path, body, seconds) {
  const requestText = formatRequestHead(path, `Content-Length: ${body.length}`, 'Connection: close') + body;
  const socket = await startRequest(port, requestText.slice(0, 10));
  void sleep(seconds * 1000, undefined, { ref: false }).then(() => socket.write(requestText.slice(10)));
  return Number((await text(socket)).split(' ')[1]);
}

test('a sender has 60 s for its headers and 300 s in all, and nothing of a slower one is stored', async () => {
  await red.deploy([
    CATALOG,
    createTable('slow', 'id String'),
    { id: 'port', type: 'datagate-listener', port: 0 },
    { ...CATALOG, id: 'second', namespace: 'apart', listener: 'port' },
  ]);
  const port = await waitForListenerPort(red, 'port');
  const listener = { request: (path, options) => request(`http://127.0.0.1:${port}${path}`, options) };
  const [store, catalogs] = [createRestClient(red, 'slow'), [client(red), client(listener, 'apart')]];
  await store.ready();
  for (const api of catalogs) await api.create('slow');

  // Large enough to be on the disk already while the rest is awaited.
  const createLines = (word) => `${word.padEnd(1023)}\n`.repeat((2 * MB) / 1024);
  const senders: [number, string, (word: string) => string][] = [
    [red.port, '/api/kps/slow', (id) => JSON.stringify({ id })],
    [red.port, '/v3/namespaces/default/streams/slow/batch', createLines],
    [port, '/v3/namespaces/apart/streams/slow/batch', createLines],
  ];
  const statuses = await Promise.all(
    senders.map(([targetPort, path, body]) =>
      Promise.all([
        sendSlowHeaders(targetPort, path, body('headers'), 50),
        sendSlowBody(targetPort, path, body('body'), 280),
        sendSlowHeaders(targetPort, path, body('late headers'), 900),
        sendSlowBody(targetPort, path, body('late body'), 900),
      ]),
    ),
  );
  expect(statuses).toEqual(
    [201, 200, 200].map((acceptedStatus) => [acceptedStatus, acceptedStatus, 408, 408]),
  );
  expect(await store.all()).toEqual([{ id: 'body' }, { id: 'headers' }]);
  for (const api of catalogs) {
    expect(
      await api.rows('SELECT trim(body) word, count(*) n FROM stream_slow GROUP BY 1 ORDER BY 1'),
    ).toEqual([
      { word: 'body', n: 2048 },
      { word: 'headers', n: 2048 },
    ]);
  }
});
