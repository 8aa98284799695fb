import { once } from 'node:events';
import { connect } from 'node:net';
import { gzipSync } from 'node:zlib';
import { afterAll, afterEach, beforeAll, expect, onTestFinished } from 'vitest';
import { startNodeRed } from '../../support/node-red';

export const MB = 2 ** 20;
export const GZIP = { 'content-encoding': 'gzip' };

/** The Node-RED of `useNodeRed`. */
export let red;

/** Runs a Node-RED for a group of tests, each of which it must outlive. The heap is by default a Raspberry Pi's. */
export function useNodeRed(heapMegabytes = 256) {
  const start = async () =>
    (red = await startNodeRed({ execArgv: [`--max-old-space-size=${heapMegabytes}`] }));
  beforeAll(start);
  afterAll(() => red.stop());
  afterEach(async () => {
    const running = await red.request('/datagate/endpoints').then(
      ({ status }) => status === 200,
      () => false,
    );
    const { log } = red;
    red.caught.length = 0;
    if (!running) await red.stop().then(start);
    expect(running, log.slice(-3000)).toBe(true);
  });
}

export async function expectRejected(pending, status, message) {
  const response = await pending;
  expect([response.status, response.json?.error?.message]).toEqual([status, expect.stringMatching(message)]);
}

export const expectAccepted = async (pending) => expect((await pending).status).toBeLessThan(300);
export const getCaughtMessages = () => red.caught.map(({ error }) => error.message);
export const createNestedJson = (levels) => '['.repeat(levels) + ']'.repeat(levels);
/** A list of about this many bytes. */
export const createJsonArray = (item, bytes) => `[${`${item},`.repeat(bytes / (item.length + 1))}${item}]`;
/** Unpacks to this many megabytes of `line`. */
export const createGzipBomb = (megabytes, line = ' ') =>
  Buffer.concat(Array(megabytes).fill(gzipSync(line.repeat(MB / line.length))));

/** Starts a request, and leaves the rest of it to the caller. */
export async function startRequest(port, head) {
  const socket = connect(port, '127.0.0.1').on('error', () => undefined);
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  socket.write(head);
  return socket;
}

export const formatRequestHead = (path, ...headers) =>
  [`POST ${path} HTTP/1.1`, 'Host: localhost', ...headers, '', ''].join('\r\n');

/** For a function node, so that a large result need not travel to the test. */
export const COUNT = 'return { mark: msg.mark, payload: msg.payload.length };';
