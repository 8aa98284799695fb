import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import {
  startRequest,
  createGzipBomb,
  expectRejected,
  expectAccepted,
  formatRequestHead,
  createJsonArray,
  MB,
  createNestedJson,
  red,
  useNodeRed,
} from './support';

describe('a notification', () => {
  useNodeRed();

  const deploy = (options = {}) => red.deploy([{ id: 'ngsi', type: 'ngsi-listen', wires: [[]], ...options }]);
  const formatEntity = (value, id = 'a') => `{"id":"${id}","type":"T","v":${value}}`;
  const formatEntities = (count) => `[${Array(count).fill(formatEntity(1)).join()}]`;
  const post = (body, headers = {}) => red.request('/contentListener', { method: 'POST', body, headers });

  test('is 64 levels deep at most', async () => {
    await deploy();
    await expectAccepted(post(formatEntity(createNestedJson(63))));
    for (const levels of [64, 4_000_000])
      await expectRejected(post(formatEntity(createNestedJson(levels))), 413, /64 levels/);
  });

  test('has 100,000 entities at most', async () => {
    await deploy();
    await expectAccepted(post(formatEntities(100_000)));
    await expectRejected(post(formatEntities(100_001)), 413, /100000 entities/);
  });

  test.each([
    ['one number', () => '9'.repeat(15 * MB)],
    ['one fraction', () => `0.${'0'.repeat(15 * MB)}1`],
    ['backslashes', () => `"${'\\'.repeat(15 * MB)}"`],
    ['quotes', () => `"${'\\"'.repeat(7 * MB)}"`],
    ['small exponents', () => createJsonArray('1e1', 15 * MB)],
    ['700,000 objects', () => createJsonArray('{}', 2_100_000)],
    ['700,000 long numbers', () => createJsonArray('9007199254740993', 11_900_000)],
  ])('is accepted when it consists of %s', async (_, value) => {
    await deploy();
    await expectAccepted(post(formatEntity(value())));
  });

  test.each(['{}', '[]', '1e999'])('of more %s than fit in the heap is rejected', async (item) => {
    await deploy();
    await expectRejected(post(formatEntity(createJsonArray(item, 15 * MB))), 413, /max-old-space-size/);
  });

  test('that makes a pattern time out is rejected', async () => {
    const entityMappings = [{ originalEntityId: '(a+)+' }];
    const nameMappings = { serviceMappings: [{ servicePathMappings: [{ entityMappings }] }] };
    await deploy({ nameMappings, headerPattern: '(x+)+' });
    await expectAccepted(post(formatEntities(50_000), { xxx: '1' }));
    await expectRejected(post(formatEntity(1, `${'a'.repeat(99)}!`)), 413, /nameMappings/);
    await expectRejected(post(formatEntity(1), { [`${'x'.repeat(99)}y`]: '1' }), 413, /headerPattern/);
  });

  test('can await confirmation up to 64 MB in total, whatever its content', async () => {
    await deploy();
    const body = formatEntity(createJsonArray('{}', 2 * MB)).padEnd(8 * MB);
    const postUnconfirmed = () => post(body, { 'x-prefer-acknowledge-uri': 'true' });
    const locations: string[] = [];
    while (locations.length < 8) locations.push((await postUnconfirmed()).headers.location);
    await expectRejected(postUnconfirmed(), 429, /64 MB/);
    for (const location of locations) await expectAccepted(red.request(location, { method: 'DELETE' }));
  });

  test('may arrive a byte at a time', async () => {
    await deploy();
    const socket = await startRequest(
      red.port,
      formatRequestHead('/contentListener', 'Transfer-Encoding: chunked', 'Connection: close'),
    );
    socket.write(
      `${'1\r\n \r\n'.repeat(MB)}${formatEntity(1).length.toString(16)}\r\n${formatEntity(1)}\r\n0\r\n\r\n`,
    );
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200/);
  });

  test('is accepted while incomplete large bodies use the entire limit', async () => {
    await deploy();
    const responses: string[] = [];
    const sockets: any[] = [];
    while (sockets.length < 60) {
      const socket = await startRequest(
        red.port,
        formatRequestHead('/contentListener', 'Content-Encoding: gzip', 'Content-Length: 99999'),
      );
      socket.on('data', (data) => responses.push(String(data))).write(createGzipBomb(15));
      sockets.push(socket);
    }
    await expect.poll(() => responses.length, { timeout: 60_000 }).toBeGreaterThanOrEqual(60 - 17);
    for (const response of responses) expect(response).toMatch(/429[^]*256 MB/);
    await expectAccepted(post(formatEntity(1)));
    for (const socket of sockets) socket.destroy();
    await expect.poll(async () => (await post(formatEntity(1).padEnd(16 * MB))).status).toBe(200);
  });
});
