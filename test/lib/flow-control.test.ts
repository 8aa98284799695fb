import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, test } from 'vitest';
import { GatewayError } from '../../nodes/lib/errors';
import { Backlog } from '../../nodes/lib/flow-control/backlog';
import { deploys } from '../../nodes/lib/flow-control/deploys';
import { FlowProducer } from '../../nodes/lib/flow-control/producer';
import { SharedResourceRegistry } from '../../nodes/lib/storage/resource-registry';
import { waitWithTimeout } from '../../nodes/lib/async/timeout';

afterEach(() => deploys.end());

describe('receipts', () => {
  test('a page settles only when every branch has committed', async () => {
    const receipt = new FlowProducer().issueReceipt();
    const releases = [new Backlog(), new Backlog()].map((backlog) => backlog.retain(receipt.id, 1));
    receipt.markSent();
    releases[0]();
    expect(await waitWithTimeout(receipt.settled, 150)).toBe(false);
    releases[1]();
    expect(await receipt.settled).toBeUndefined();
  });

  test('a page that a filter drops settles by itself', async () => {
    const receipt = new FlowProducer().issueReceipt();
    receipt.markSent();
    expect(await receipt.settled).toBeUndefined();
  });

  test('slow nodes on the way do not let a page settle before it arrives', async () => {
    const receipt = new FlowProducer().issueReceipt();
    receipt.markSent();
    for (let hop = 0; hop < 10; hop++) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      await turn();
    }
    new Backlog().retain(receipt.id, 1)(new Error('disk full'));
    expect(await receipt.settled).toMatchObject({ message: 'disk full' });
  });

  test('a storing node that closes fails the pages that may be on their way to it', async () => {
    const [feed, backlog] = [new FlowProducer(), new Backlog()];
    backlog.retain(feed.id, 1)();
    const receipt = feed.issueReceipt();
    receipt.markSent();
    backlog.close();
    expect((await receipt.settled)?.message).toMatch(/redeployed/);
  });
});

describe('commits', () => {
  function pushed() {
    const [feed, backlog, outcomes] = [new FlowProducer(), new Backlog(), [] as unknown[]];
    const send = (waitMs = 60_000) => {
      const since = feed.commits.sequence;
      const release = backlog.retain(feed.id, 1);
      feed.commits.onCommitted(since, waitMs, (outcome) => outcomes.push(outcome));
      return release;
    };
    return { send, outcomes };
  }

  test('are reported in order, and fail only when storage does', () => {
    const { send, outcomes } = pushed();
    const [first, second, third] = [send(), send(), send()];
    second(new GatewayError('invalid_input', 'does not fit'));
    expect(outcomes).toEqual([]);
    first();
    third(new Error('disk full'));
    expect(outcomes).toEqual(['stored', 'stored', new Error('disk full')]);
  });

  test('fail every sender whose messages left in the same turn, and no later one', () => {
    const [{ commits }, outcomes] = [new FlowProducer(), [] as unknown[]];
    const ask = (since) => commits.onCommitted(since, 60_000, (outcome) => outcomes.push(outcome));
    const [first, second] = [commits.track(), commits.track()];
    ask(0);
    ask(0);
    first();
    second(new Error('disk full'));
    ask(commits.sequence);
    expect(outcomes).toEqual([new Error('disk full'), new Error('disk full'), 'stored']);
  });

  test('keep only the first sender waiting for storage that has stalled', async () => {
    const { send, outcomes } = pushed();
    const stalled = send(10);
    await expect.poll(() => outcomes).toEqual(['pending']);
    send()();
    stalled();
    send()();
    expect(outcomes).toEqual(['pending', 'pending', 'stored']);
  });
});

describe('back-pressure', () => {
  test('pauses only the source that feeds a full node, until it drains', async () => {
    const [feeding, other, backlog] = [
      new FlowProducer(),
      new FlowProducer(),
      new Backlog({ highWaterMark: 10_000 }),
    ];
    const release = backlog.retain(feeding.id, 20_000);
    expect([feeding.isCongested, other.isCongested]).toEqual([true, false]);
    const room = feeding.waitForCapacity();
    expect(await waitWithTimeout(room, 30)).toBe(false);
    release();
    await room;
  });

  test('slows a source for a brisk node with a queue, but never stops it', async () => {
    const [feed, backlog] = [new FlowProducer(), new Backlog({ lowLatency: true })];
    const releases = Array.from({ length: 1000 }, () => backlog.retain(feed.id, 0));
    expect(feed.isCongested).toBe(false);
    const unanswered = feed.waitForNextBatch();
    expect(await waitWithTimeout(unanswered, 0)).toBe(false);
    await unanswered;
    const answered = feed.waitForNextBatch();
    for (const release of releases) release();
    expect(await waitWithTimeout(answered, 0)).toBe(true);
  });

  test('lets a source start slowly, and does not slow it for any other node', async () => {
    const [feed, backlog] = [new FlowProducer(), new Backlog()];
    for (let held = 0; held < 1000; held++) backlog.retain(feed.id, 0);
    const turns = Promise.all(Array.from({ length: 20 }, () => feed.waitForNextBatch()));
    expect(await waitWithTimeout(turns, 0)).toBe(true);
    expect([(await turns)[0], (await turns).at(-1)]).toEqual([16, 250]);
  });

  test('pauses sources during a deploy, but never a closed one', async () => {
    const feed = new FlowProducer();
    deploys.begin();
    const room = feed.waitForCapacity();
    expect(await waitWithTimeout(room, 30)).toBe(false);
    feed.close();
    await room;
  });
});

describe('owners', () => {
  function file() {
    const log: string[] = [];
    const owners = new SharedResourceRegistry(async () => {
      await sleep(10);
      log.push('closed');
    });
    return { log, acquire: () => owners.acquire('file', () => log.push('opened')) };
  }

  test('a deploy hands an open file to the new node', async () => {
    const { log, acquire } = file();
    const first = acquire();
    deploys.begin();
    await first.release();
    const second = acquire();
    deploys.end();
    await second.ready;
    await second.release();
    await expect.poll(() => log).toEqual(['opened', 'closed']);
  });

  test('a file is not opened again while it is closing', async () => {
    const { log, acquire } = file();
    void acquire().release();
    await acquire().ready;
    expect(log).toEqual(['opened', 'closed', 'opened']);
  });
});
