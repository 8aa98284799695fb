import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ResponseMonitor } from '../../nodes/lib/http/response-monitor';

/** Larger than the kernel's socket buffers. */
const BODY = Buffer.alloc(32 * 1024 * 1024);

let server;
let monitor;
beforeEach(async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
  monitor = new ResponseMonitor(2 * BODY.length);
  server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterEach(() => {
  server.close().closeAllConnections();
  vi.useRealTimers();
});

/** Opens a request whose client does not read, and starts a response with `body`. */
async function startResponse(body?) {
  const client = connect(server.address().port, '127.0.0.1').on('error', () => undefined);
  client.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
  const [{ socket }, res] = await once(server, 'request');
  if (body) res.end(body);
  monitor.add(res, body);
  return { client, res, socket };
}

test('disconnects a client that has read nothing for 60 s', async () => {
  const { socket } = await startResponse(BODY);
  vi.advanceTimersByTime(59_000);
  expect(socket.destroyed).toBe(false);
  vi.advanceTimersByTime(1000);
  expect(socket.destroyed).toBe(true);
});

test('keeps a client that reads one large write slowly', async () => {
  const { client, socket } = await startResponse(BODY);
  for (let step = 1; step <= 3; step++) {
    vi.advanceTimersByTime(50_000);
    for await (const _ of client.iterator({ destroyOnReturn: false }))
      if (client.bytesRead > step * 6_000_000) break;
  }
  expect(socket.destroyed).toBe(false);
});

test('keeps a client whose response is waiting for its source', async () => {
  const { socket } = await startResponse();
  vi.advanceTimersByTime(600_000);
  expect(socket.destroyed).toBe(false);
});

test('has no capacity past the limit until a client has stalled for 2 s', async () => {
  const { socket } = await startResponse(BODY);
  expect(monitor.reserveCapacity(Buffer.allocUnsafe(BODY.length))).toBe(true);
  const oversizedBody = Buffer.allocUnsafe(BODY.length + 1);
  expect(monitor.reserveCapacity(oversizedBody)).toBe(false);
  vi.advanceTimersByTime(2000);
  expect([socket.destroyed, monitor.reserveCapacity(oversizedBody), socket.destroyed]).toEqual([
    false,
    true,
    true,
  ]);
});

test('counts a shared body once', async () => {
  for (let count = 0; count < 3; count++) await startResponse(BODY);
  expect(monitor.reserveCapacity(Buffer.allocUnsafe(BODY.length))).toBe(true);
});

test('disconnects stalled streams after 2 s when they exceed the limit together', async () => {
  const responses = [await startResponse(), await startResponse(), await startResponse()];
  for (const { res } of responses) res.write(BODY);
  await new Promise(setImmediate);
  vi.advanceTimersByTime(3000);
  expect(responses.map(({ socket }) => socket.destroyed)).toEqual([true, true, true]);
});
