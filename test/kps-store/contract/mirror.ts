import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { createStoreNode, createTable, getIds, range, sendAndReceive } from '../support';

/** Serves `upstream.pages[n]` as page n. A number is a status, and a promise delays the response. */
async function startUpstream() {
  const upstream = { pages: [] as any[], url: '' };
  const sendPage = async (request, response) => {
    const index = Number(request.url!.slice(1));
    const page = await upstream.pages[index];
    if (typeof page === 'number') return void response.writeHead(page).end();
    if (index + 1 < upstream.pages.length) response.setHeader('link', `</${index + 1}>; rel="next"`);
    response.setHeader('content-type', 'application/json').end(JSON.stringify(page));
  };
  const server = createServer((request, response) => void sendPage(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  upstream.url = `http://127.0.0.1:${(server.address() as any).port}/0`;
  return upstream;
}

export function defineMirrorTests(fixture) {
  async function deployMirror(name, sourceOptions = {}, ...otherNodes) {
    const { red } = fixture;
    const upstream = await startUpstream();
    const source = {
      id: 'source',
      type: 'http-source',
      url: upstream.url,
      paging: { type: 'link' },

      wires: [[name], [name]],
      ...sourceOptions,
    };
    const nodes = [
      createTable(name, 'id Integer, name String indexed, note String'),
      createStoreNode(name, name, { operation: 'mirror' }),
      source,
      ...otherNodes,
    ];
    const api = await fixture.open(...nodes);
    const listEnds = () => red.received(`${name}-out`).filter(({ punct }) => punct);
    const run = async (pages, whileRunning?) => {
      upstream.pages = pages;
      const endCount = listEnds().length;
      await red.send('source', {});
      await whileRunning?.();
      await expect.poll(() => listEnds().length).toBe(endCount + 1);
      return listEnds().at(-1);
    };
    return { api, run, nodes, upstream };
  }

  it('follows deleted rows and removed fields', async () => {
    const { api, run } = await deployMirror('followed');
    await run([range(600, (id) => ({ id, name: 'a', note: 'n' })), [{ id: 600 }]]);
    await api.put(900, {});
    expect((await run([[{ id: 1, name: 'b' }], [{ id: 599, name: 'a', note: 'n' }]])).deleted).toBe(600);
    expect(await api.all('sort=name')).toEqual([
      { id: 599, name: 'a', note: 'n' },
      { id: 1, name: 'b' },
    ]);
    expect((await run([[]])).deleted).toBe(2);
  });

  it('deletes nothing after a run that failed, was cancelled, or had an invalid row', async () => {
    const { api, run } = await deployMirror('failing', { schema: 'id bigint' });
    await run([[{ id: 1 }, { id: 2 }]]);
    const cancel = async () => {
      await expect.poll(async () => (await api.get(3)).status).toBe(200);
      await fixture.red.send('source', { stop: true });
    };
    const ends = [
      await run([[{ id: 1 }], 403]),
      await run([[{ id: 1 }, { id: 'rejected by the source' }]]),
      await run([[{ id: 1 }, { id: 2 ** 40 }]]),
      await run([[{ id: 3 }], new Promise(() => undefined)], cancel),
    ];
    expect(ends.map(({ deleted }) => deleted)).toEqual([0, 0, 0, 0]);
    expect(getIds(await api.all())).toEqual([1, 2, 3]);
    // The rows of those runs do not count for the next.
    expect((await run([[{ id: 2 }]])).deleted).toBe(2);
  });

  it('deletes a row that a function node filters out, but nothing if that node throws', async () => {
    const func = `if (msg.payload.name === 'invalid') throw new Error('invalid name');
return msg.payload.name === 'inactive' ? null : msg;`;
    const { api, run } = await deployMirror(
      'filtered',
      { wires: [['filter'], ['filtered']] },
      { id: 'filter', type: 'function', func, outputs: 1, wires: [['filtered']] },
    );
    await api.post([{ id: 1 }, { id: 2 }]);
    expect((await run([[{ id: 1 }, { id: 2, name: 'invalid' }]])).deleted).toBe(0);
    expect((await run([[{ id: 1 }, { id: 2, name: 'inactive' }]])).deleted).toBe(1);
    expect(getIds(await api.all())).toEqual([1]);
  });

  it('deletes nothing after an incremental run', async () => {
    const { api, run } = await deployMirror('incremental', {
      name: 'mirrored',
      incremental: { field: 'id' },
    });
    await api.put(9, {});
    await run([[{ id: 1 }]]);
    expect(await run([[{ id: 1 }, { id: 2 }]])).toMatchObject({ payload: { complete: true }, deleted: 0 });
    expect(getIds(await api.all())).toEqual([1, 2, 9]);
  });

  it('deletes nothing if the node missed rows of the run', async () => {
    const { red } = fixture;
    const { api } = await deployMirror('restarted');
    await api.post([{ id: 1 }, { id: 2 }]);
    const sendEnd = (startedAt) =>
      sendAndReceive(red, 'restarted', {
        punct: true,
        startedAt,
        payload: { complete: true, rows: 2, rejected: 0 },
      });
    await sendAndReceive(red, 'restarted', { payload: { id: 2 } });
    expect((await sendEnd(0)).error.message).toContain('started after the run did');
    expect((await sendEnd(Date.now() + 60_000)).error.message).toContain('wire both outputs');
    expect(getIds(await api.all())).toEqual([1, 2]);
  });
}
