import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';

const QUERY = '/v3/namespaces/default/query';
const BATCH = 200;

/** Notifications into a store, a stream and two windows, one of them inside a subflow. */
export function createPipelineFlow({ note = '', viewName = 'live', disabled = false } = {}) {
  const properties = [
    { name: 'id', type: 'String' },
    { name: 'batch', type: 'String', indexed: true },
  ];
  return [
    { id: 'table', type: 'kps-table', name: 'things', properties },
    {
      id: 'listen',
      type: 'ngsi-listen',
      payloadFormat: 'keyValues',
      wires: [['store', 'history', 'instance', 'extra']],
    },
    { id: 'store', type: 'kps-store', name: note, table: 'table', extra: 'ignore', wires: [[]] },
    { id: 'extra', type: 'http-tuple-view', name: viewName, d: disabled },
    {
      id: 'history',
      type: 'stream-view-format',
      name: note,
      stream: 'log',
      view: 'v',
      format: 'json',
      schema: 'id string, batch string',
      wires: [[]],
    },
    { id: 'sub', type: 'subflow', name: 'Inner', in: [{ wires: [{ id: 'inner' }] }], out: [] },
    {
      id: 'inner',
      type: 'http-tuple-view',
      z: 'sub',
      name: 'inner',
      ports: [{ window: 'sliding, time(1)' }],
    },
    { id: 'instance', type: 'subflow:sub' },
  ];
}

/** Writes by every kind of call at once, and remembers what was acknowledged. */
export class MixedWrites {
  /** For each kind of write, the names of those that were acknowledged since the last check. */
  acknowledged: Record<string, string[]> = {};
  rejected: unknown[] = [];
  #count = 0;
  #running = false;
  #writers: Promise<unknown> = Promise.resolve();

  constructor(private readonly red) {}

  start() {
    const { red } = this;
    const createRows = (batch) => Array.from({ length: BATCH }, (_, n) => ({ id: `${batch}-${n}`, batch }));
    const stream = '/v3/namespaces/default/streams/log';
    const kinds = {
      notification: (id) => red.request('/contentListener', { json: { id, type: 'T' } }),
      object: (id) => red.request(`/api/kps/things/${id}`, { method: 'PUT', json: {} }),
      objects: (batch) => red.request('/api/kps/things', { json: createRows(batch) }),
      event: (id) => red.request(stream, { json: { id } }),
      events: (batch) => red.request(`${stream}/batch`, { json: createRows(batch) }),
    };
    this.#running = true;
    this.#writers = Promise.all(
      Object.entries(kinds).map(async ([kind, write]) => {
        this.acknowledged[kind] = [];
        while (this.#running) {
          const name = `${kind}${++this.#count}`;
          const { status } = await write(name).catch((error) => ({ status: String(error) }));
          if (status === 200 || status === 201) this.acknowledged[kind].push(name);
          else this.rejected.push(`${kind}: ${status}`);
          await sleep(kind.endsWith('s') ? 100 : 2);
        }
      }),
    );
  }

  /** Resolves once each kind has had one more write acknowledged. */
  async waitForProgress() {
    const before = Object.values(this.acknowledged).map(({ length }) => length);
    await expect
      .poll(() => Object.values(this.acknowledged).every(({ length }, index) => length > before[index]))
      .toBe(true);
  }

  stop() {
    this.#running = false;
    return this.#writers;
  }

  /** Everything acknowledged is there once, no batch is half there, and the index agrees with the rows. Then empties both. */
  async checkAndClear() {
    const { red } = this;
    const { notification, object, objects, event, events } = this.acknowledged;
    await expect.poll(async () => (await red.request('/api/kps/things?limit=1')).status).toBe(200);
    const stored = await this.#list('');
    const query = { json: { query: 'SELECT id, batch FROM stream_log_view_v' } };
    await expect.poll(async () => (await red.request(QUERY, query)).status).toBe(200);
    const streamed = (await red.request(QUERY, query)).json.rows;

    for (const [rows, singles, batches] of [
      [stored, [...notification, ...object], objects],
      [streamed, [...notification, ...event], events],
    ]) {
      const ids = new Set(rows.map(({ id }) => id));
      expect(ids.size).toBe(rows.length);
      expect([...singles, ...batches.map((batch) => `${batch}-0`)].filter((id) => !ids.has(id))).toEqual([]);
      const sizes = new Map();
      for (const { batch } of rows) if (batch) sizes.set(batch, (sizes.get(batch) ?? 0) + 1);
      expect([...sizes].filter(([, size]) => size !== BATCH)).toEqual([]);
    }
    for (const batch of new Set(stored.flatMap((row) => row.batch ?? [])))
      expect(await this.#list(`batch=${batch as string}`)).toEqual(
        stored.filter((row) => row.batch === batch),
      );

    await red.request('/api/kps/things?all=true', { method: 'DELETE' });
    await red.request('/v3/namespaces/default/streams/log/truncate', { method: 'POST' });
  }

  async #list(filter) {
    const rows: any[] = [];
    for (let cursor: string | undefined = ''; cursor !== undefined;) {
      const { json, headers } = await this.red.request(
        `/api/kps/things?limit=10000&${filter}${cursor && `&cursor=${cursor}`}`,
      );
      rows.push(...json);
      cursor = headers['x-next-cursor'];
    }
    return rows;
  }
}
