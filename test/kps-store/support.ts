import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';

export { createStoreNode, createTable, range } from './nodes';

/** REST calls on one alias. */
export function createRestClient(red, alias) {
  const call = (path, options?) => red.request(`/api/kps/${alias}${path}`, options);
  const toPath = (id) => `/${encodeURIComponent(id)}`;
  return {
    call,
    get: (id, headers?) => call(toPath(id), { headers }),
    put: (id, json, headers?) => call(toPath(id), { method: 'PUT', json, headers }),
    delete: (id, headers?) => call(toPath(id), { method: 'DELETE', headers }),
    post: (json) => call('', { json }),
    putAll: (json) => call('', { method: 'PUT', json }),
    list: (query = '', headers?) => call(`?${query}`, { headers }),
    /** Follows the cursors to the end. */
    async all(query = '') {
      const rows: any[] = [];
      for (let cursor = ''; cursor !== undefined;) {
        const response = await call(`?${query}&cursor=${cursor}`);
        expect(response.status, response.text).toBe(200);
        rows.push(...response.json);
        cursor = response.headers['x-next-cursor'];
      }
      return rows;
    },
    ready: () => expect.poll(async () => (await call('?limit=1')).status, { timeout: 120_000 }).toBe(200),
  };
}

let messageCount = 0;

/** Sends a message to a store node, and returns its output or what reached Catch. */
export async function sendAndReceive(red, id, msg) {
  const mark = ++messageCount;
  await red.send(id, { ...msg, mark });
  const findOutput = () => [...red.received(`${id}-out`), ...red.caught].find((item) => item.mark === mark);
  await expect.poll(findOutput, { interval: 5 }).toBeDefined();
  return findOutput();
}

export const getIds = (rows) => rows.map(({ id }) => id);

/** One Node-RED whose tables all live in `database`: a kps-database node, or nothing for the embedded one. */
export class StoreFixture {
  red;
  database;

  /** Returns all that is stored for a store, as text: the bytes of its file, unless a database replaces this. */
  readStoredText = async (name) =>
    readFileSync(join(this.red.userDir, 'datagate/kps', `${name}.mdb`), 'latin1');

  flow(nodes) {
    const { database } = this;
    if (!database) return nodes;
    return [
      database,
      ...nodes.map((node) => (node.type === 'kps-table' ? { ...node, database: database.id } : node)),
    ];
  }

  deploy(...nodes) {
    return this.red.deploy(this.flow(nodes));
  }

  /** Deploys a table, with any other nodes, and returns its REST calls once it is open. */
  async open(first, ...others) {
    await this.deploy(first, ...others);
    const api = createRestClient(this.red, first.aliases?.split(',')[0] ?? first.name);
    await api.ready();
    return api;
  }
}
