import { describe, expect, test, vi } from 'vitest';
import { getBackoffMs } from '../../nodes/lib/async/backoff';
import { Batcher } from '../../nodes/lib/async/batcher';
import { Semaphore } from '../../nodes/lib/async/semaphore';

describe('Semaphore', () => {
  test('grants permits in FIFO order, and ignores a second release', async () => {
    const semaphore = new Semaphore(1);
    const granted: string[] = [];
    const release = await semaphore.acquire();
    for (const name of ['second', 'third']) void semaphore.acquire().then(() => granted.push(name));
    release();
    release();
    await expect.poll(() => granted).toEqual(['second']);
    expect(semaphore.pendingCount).toBe(1);
  });

  test('releases the permit of a task that throws', async () => {
    const semaphore = new Semaphore();
    await expect(semaphore.run(() => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
    expect(await semaphore.run(() => 'next')).toBe('next');
  });

  test('rejects waiting callers without granting them a permit', async () => {
    const semaphore = new Semaphore();
    await semaphore.acquire();
    const task = vi.fn();
    const results = Promise.allSettled([semaphore.run(task), semaphore.acquire()]);
    semaphore.rejectPending('closed');
    expect(await results).toEqual(Array(2).fill({ status: 'rejected', reason: 'closed' }));
    expect(task).not.toHaveBeenCalled();
  });
});

describe('Batcher', () => {
  test.each([
    ['maxBytes', [[6], [4], [1]], [[0, 1], [2]]],
    [
      'maxCount',
      [
        [1, 2],
        [1, 1],
        [1, 1],
      ],
      [[0, 1], [2]],
    ],
    ['an oversized item', [[1], [Infinity], [1]], [[0], [1], [2]]],
  ])('starts a new batch at %s', async (_, sizes, expected) => {
    const batches: number[][] = [];
    const { promise: idle, resolve: onIdle } = Promise.withResolvers<void>();
    const processBatch = async (items) => void batches.push(items);
    const batcher = new Batcher<number>({ maxBytes: 10, maxCount: 3, processBatch, onIdle });
    sizes.forEach(([bytes, count], index) => batcher.add(index, bytes, count));
    await idle;
    expect(batches).toEqual(expected);
    expect(batcher.isBusy).toBe(false);
  });
});

test('the backoff delay doubles up to maxMs', () => {
  const delays = [1, 2, 3, 4, 2000].map((count) => getBackoffMs(count, { initialMs: 100, maxMs: 500 }));
  expect(delays).toEqual([100, 200, 400, 500, 500]);
});
