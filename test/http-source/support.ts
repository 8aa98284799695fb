import { afterAll, beforeAll, expect } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { loadFlow } from '../support/node-test-helper';
import { startApi } from './api';

/**
 * One Node-RED and one mock API for a test file or `describe` block. With `inProcess`, flows run on `loadFlow`,
 * which has no HTTP server and no deploy events; otherwise on `startNodeRed`. Other options go to that function.
 */
export function useGateway({ inProcess = false, ...options }: any = {}) {
  const gateway = {
    red: undefined as any,
    api: undefined as any,

    /** Deploys the node `src` and `otherNodes`. A `url` that starts with `/` is served by `handler`. */
    async deploy(this: void, config, handler, otherNodes: any[] = []) {
      const { red, api } = gateway;
      const url = (config.url ?? '/items').replace(/^\//, `${api.url}/`);
      const source = {
        id: 'src',
        type: 'http-source',
        backoffSeconds: 0.005,
        wires: [['rows'], ['end']],
        ...config,
        url,
      };
      await red.deploy([source, ...otherNodes]);
      api.handler = handler;
      for (const list of [api.requests, red.received('rows'), red.received('end'), red.caught])
        list.length = 0;
    },

    /** Sends a message, and resolves with what its run produced. */
    async run(this: void, msg = {}) {
      const { red, api } = gateway;
      await red.send('src', msg);
      await expect.poll(() => red.received('end').length, { interval: 2 }).toBe(1);
      await gateway.drain();
      const [messages, [endMessage], caught] = ['rows', 'end', 'caught'].map((id) =>
        red.received(id).splice(0),
      );
      return {
        messages,
        endMessage,
        caught,
        rows: messages.map(({ payload }) => payload),
        end: endMessage.payload,
        errors: caught.map(({ error }) => error.message),
        requests: api.requests.splice(0),
      };
    },

    async read(this: void, config, handler, msg = {}) {
      await gateway.deploy(config, handler);
      return gateway.run(msg);
    },

    /** Resolves once the messages now on Node-RED's wires have arrived. */
    drain: () => (inProcess ? drainWires() : gateway.red.evaluate(drainWires)),
  };
  beforeAll(async () => {
    [gateway.red, gateway.api] = await Promise.all([
      (inProcess ? loadFlow : startNodeRed)(options),
      startApi(),
    ]);
  });
  afterAll(() => Promise.all([gateway.red.stop(), gateway.api.close()]));
  return gateway;
}

async function drainWires() {
  for (let iteration = 0; iteration < 20; iteration++) await new Promise(setImmediate);
}

/** Returns rows with the ids `firstId` to `lastId`. */
export function createIdRows(firstId, lastId) {
  return Array.from({ length: Math.max(0, lastId - firstId + 1) }, (_, index) => ({ id: firstId + index }));
}

/** Returns a handler that serves `rowCount` rows by page number. */
export function createPageHandler(rowCount, pageSize) {
  return ({ query }) =>
    createIdRows((query.page - 1) * pageSize + 1, Math.min(query.page * pageSize, rowCount));
}
