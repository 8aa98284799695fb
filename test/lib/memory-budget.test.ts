import { expect, test } from 'vitest';
import { Backlog } from '../../nodes/lib/flow-control/backlog';
import { FlowProducer } from '../../nodes/lib/flow-control/producer';
import { MemoryAccount, MemoryBudget, memoryBudget } from '../../nodes/lib/flow-control/memory-budget';

const MB = 2 ** 20;

test('a category gets three quarters of the budget, and both together no more than all of it', () => {
  const budget = new MemoryBudget(100 * MB);
  const window = new MemoryAccount('window', budget);
  const queue = new MemoryAccount('queue', budget);
  expect([window.canGrow(75 * MB), window.canGrow(75 * MB + 1)]).toEqual([true, false]);
  window.add(70 * MB);
  expect([queue.canGrow(30 * MB), queue.canGrow(30 * MB + 1)]).toEqual([true, false]);
  window.add(-70 * MB);
  expect(queue.canGrow(75 * MB)).toBe(true);
});

test('every account can use 512 KB of a budget that is used up', () => {
  const budget = new MemoryBudget(100 * MB);
  new MemoryAccount('queue', budget).add(100 * MB);
  const account = new MemoryAccount('queue', budget);
  expect([account.canGrow(MB / 2), account.canGrow(MB / 2 + 1)]).toEqual([true, false]);
});

test('past the budget, a backlog rejects a message unless its source can still be paused', async () => {
  const releaseFlood = new Backlog().retain(undefined, memoryBudget.limitBytes);
  const rejections: string[] = [];
  const backlog = new Backlog({ onRejected: ({ code }: any) => rejections.push(code) });
  const feed = new FlowProducer();
  const receipt = feed.issueReceipt();
  backlog.retain(undefined, MB);
  expect(() => backlog.retain(undefined, 0)).toThrow(/memory budget/);
  backlog.retain(receipt.id, 16 * MB);
  expect(() => backlog.retain(receipt.id, 0)).toThrow(/memory budget/);
  expect(await receipt.settled).toBe(memoryBudget.error);
  releaseFlood();
  backlog.retain(undefined, 0);
  expect(rejections).toEqual(['memory_budget_exceeded', 'memory_budget_exceeded']);
});
