import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startApi } from '../http-source/api';
import { createPageHandler } from '../http-source/support';
import { startNodeRed } from '../support/node-red';

const [TOTAL, SIZE] = [300_000, 500];
const KILL_PAGES = [150, 300, 450];

test.each(['row', 'page'])(
  'a sync that is killed three times stores every row, and never starts over (emit: %s)',
  async (emit) => {
    const pollOptions = { timeout: 400_000, interval: 5 };
    // A fast read could otherwise reach its end before the kill.
    let lastServed = KILL_PAGES[0] + 100;
    const api = await startApi(async (request) => {
      while (Number(request.query.page) > lastServed) await sleep(20);
      return createPageHandler(TOTAL, SIZE)(request).map(({ id }) => ({ id, name: `row ${id}` }));
    });
    onTestFinished(() => api.close());
    const source = {
      id: 'source',
      type: 'http-source',
      url: api.url,
      once: true,
      emit,
      parallelism: 4,
      paging: { type: 'page' },
      incremental: { name: 'sync' },
    };
    const red = await startNodeRed({
      flow: [
        { ...source, schema: 'id bigint, name string', wires: [['store'], ['end']] },
        {
          id: 'table',
          type: 'kps-table',
          name: 'synced',
          properties: [{ name: 'id', type: 'Long' }, { name: 'name' }],
        },
        { id: 'store', type: 'kps-store', table: 'table' },
      ],
    });
    onTestFinished(() => red.stop());
    const getRequestedPages = () => api.requests.map(({ query }) => Number(query.page));

    const checkpoint = join(red.userDir, 'datagate/http-source/sync/checkpoint.json');
    const getSavedPage = () => JSON.parse(readFileSync(checkpoint, 'utf8')).resume.position.page;

    const firstPages: number[] = [];
    for (const page of KILL_PAGES) {
      await expect.poll(() => getRequestedPages().includes(page), pollOptions).toBe(true);
      const first = Math.min(...getRequestedPages());
      await expect.poll(getSavedPage, pollOptions).toBeGreaterThan(first);
      await red.kill('SIGKILL');
      firstPages.push(first);
      lastServed += 150;
      await expect.poll(() => api.inFlight).toBe(0);
      api.requests.length = 0;
      await red.start();
    }
    await expect.poll(() => red.received('end')[0]?.payload.complete, pollOptions).toBe(true);
    firstPages.push(Math.min(...getRequestedPages()));
    expect(firstPages[0]).toBe(1);
    for (const restart of [1, 2, 3]) expect(firstPages[restart]).toBeGreaterThan(firstPages[restart - 1]);

    // What the end message acknowledged is on disk.
    await red.kill('SIGKILL');
    api.handler = () => [];
    await red.start();
    const stored = new Set();
    for (let cursor: string | undefined = ''; cursor !== undefined;) {
      const { json, headers } = await red.request(
        `/api/kps/synced?limit=10000${cursor && `&cursor=${encodeURIComponent(cursor)}`}`,
      );
      for (const { id, name } of json) if (id >= 1 && id <= TOTAL && name === `row ${id}`) stored.add(id);
      cursor = headers['x-next-cursor'];
    }
    expect([stored.size, red.caught]).toEqual([TOTAL, []]);
  },
);
