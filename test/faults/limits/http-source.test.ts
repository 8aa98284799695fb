import { describe, expect, onTestFinished, test } from 'vitest';
import { createResponse, startApi } from '../../http-source/api';
import { createGzipBomb, getCaughtMessages, GZIP, createJsonArray, MB, red, useNodeRed } from './support';

describe('a source', () => {
  useNodeRed();

  async function run(answer, options = {}) {
    const api = await startApi(answer);
    onTestFinished(() => api.close());
    await red.deploy([
      { id: 'source', type: 'http-source', url: api.url, retries: 0, wires: [[], ['end']], ...options },
    ]);
    await red.send('source', {});
    await expect.poll(() => red.received('end').length, { timeout: 120_000 }).toBe(1);
    return red.received('end').pop().payload;
  }

  test('follows 10 redirects', async () => {
    const hops =
      (count) =>
      ({ path }) =>
        path.length > count ? [{}] : createResponse(302, '', { location: `${path}x` });
    expect(await run(hops(10))).toMatchObject({ complete: true, rows: 1 });
    expect(await run(hops(Infinity))).toMatchObject({ complete: false });
    await expect.poll(getCaughtMessages).toEqual([expect.stringMatching(/redirect/)]);
  });

  test('gives up on a reply that trickles', async () => {
    const trickle = (_, res) => {
      const timer = setInterval(() => res.write(' '), 50);
      res.on('close', () => clearInterval(timer));
    };
    expect(await run(trickle, { timeoutSeconds: 1 })).toMatchObject({ complete: false });
    await expect.poll(getCaughtMessages).toEqual([expect.stringMatching(/1 s/)]);
  });

  test.each([
    ['unpacks to gigabytes', () => createResponse(200, createGzipBomb(4000), GZIP), /maxReplyMegabytes/],
    ['has more parts than the heap holds', () => createJsonArray('{}', 30 * MB), /max-old-space-size/],
    [
      'has more lines than the heap holds',
      () => 'a\n'.repeat(15 * MB),
      /max-old-space-size/,
      { format: 'text', multiLines: true },
    ],
  ])('refuses a reply that %s', async (_, answer, message, options = {}) => {
    expect(await run(answer, options)).toMatchObject({ complete: false, rows: 0 });
    await expect.poll(getCaughtMessages).toEqual([expect.stringMatching(message)]);
  });
});
