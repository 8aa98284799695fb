import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { getBody, packRuns } from '../../nodes/stream-view-format/log/event-block';
import { ExpiryCursor } from '../../nodes/stream-view-format/log/expiry';
import { LogReader } from '../../nodes/stream-view-format/log/log-reader';
import { LogWriter } from '../../nodes/stream-view-format/log/log-writer';
import { createTempDirectory } from '../support/node-red';
import { listFiles, measureMegabytes } from './support';

const SMALL_BLOCKS = { maxEvents: 3, maxBytes: 2000 };

function openLog() {
  const directory = createTempDirectory();
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return LogWriter.open(directory);
}

const append = (log, bodies, timestamp = 1, headers = {}) =>
  log.append(packRuns([{ headers, timestamp, bodies }], SMALL_BLOCKS));

async function readEvents(log, reader = new LogReader(log.directory, log)) {
  const events: any[] = [];
  for await (const block of reader.readBlocks()) {
    let index = 0;
    for (const { headers, timestamp, count } of block.runs)
      for (const end = index + count; index < end; index++)
        events.push({
          sequence: block.firstSequence + index,
          headers,
          timestamp,
          body: getBody(block, index).toString('hex'),
        });
  }
  return events;
}

const readTexts = async (log) =>
  (await readEvents(log)).map(({ body }) => Buffer.from(body, 'hex').toString());

async function reopen(log) {
  await log.close();
  return LogWriter.open(log.directory);
}

it('holds exactly the acknowledged events through failures, compaction, discarding and reopening', async () => {
  const body = fc.oneof(
    fc.string({ unit: 'grapheme' }),
    fc.uint8Array({ maxLength: 1500, size: 'max' }).map((bytes) => Buffer.from(bytes)),
  );
  const step = fc.record({
    action: fc.constantFrom(
      'append',
      'append',
      'append',
      'burst',
      'fail',
      'seal',
      'discard',
      'split',
      'reopen',
    ),
    bodies: fc.array(body, { minLength: 1, maxLength: 8 }),
    timestamp: fc.integer({ min: -5, max: 2 ** 45 }),
    headers: fc.constantFrom({}, { a: 'é' }),
  });
  await fc.assert(
    fc.property(fc.array(step, { minLength: 12, maxLength: 12 }), async (steps) => {
      let log = await openLog();
      const range = {
        get firstSequence() {
          return log.firstSequence;
        },
        get lastSequence() {
          return log.lastSequence;
        },
      };
      const reader = new LogReader(log.directory, range);
      const expected: any[] = [];
      let sequence = 0;
      for (const { action, bodies, timestamp, headers } of steps) {
        log.maxSegmentBytes = 4000;
        for (const batch of action === 'append'
          ? [bodies]
          : action === 'burst'
            ? Array(17).fill(['x'])
            : []) {
          await append(log, batch, timestamp, headers);
          for (const item of batch)
            expected.push({
              sequence: ++sequence,
              headers,
              timestamp,
              body: Buffer.from(item).toString('hex'),
            });
        }
        if (action === 'fail') {
          const runs = (function* () {
            yield { headers, timestamp, bodies: [...bodies, ...bodies] };
            throw new Error('invalid file');
          })();
          await expect(log.append(packRuns(runs, SMALL_BLOCKS))).rejects.toThrow('invalid file');
        }
        if (action === 'seal') await log.seal();
        if (action === 'reopen') log = await reopen(log);
        if (action === 'discard' || action === 'split')
          await log.discardBefore(log.firstSequence + expected.splice(0, bodies.length).length);
        await log.removeSegments(log.firstSequence);
        if (action === 'split' && log.segments.length > 0) await log.splitOldestSegment();
        await log.removeSegments(log.firstSequence);
        for (let path; (path = await log.compactNextSegment());) rmSync(path);
        expect(await readEvents(log, reader)).toEqual(expected);
      }
      await log.close();
    }),
    { seed: 1, numRuns: 20 },
  );
});

it('recovers whole batches only, wherever a write was torn', async () => {
  const log = await openLog();
  await append(log, ['a']);
  const [{ path, bytes: committedBytes }] = log.segments;
  await append(log, ['b', 'c', 'd', 'e']);
  await log.close();
  const intact = readFileSync(path);
  for (let length = committedBytes; length < intact.length; length += 7) {
    for (const torn of [intact.subarray(0, length), Buffer.from(intact).fill(0, length)]) {
      writeFileSync(path, torn);
      expect(await readTexts(await LogWriter.open(log.directory))).toEqual(['a']);
    }
  }
  writeFileSync(path, intact);
  appendFileSync(path, 'garbage');
  const recovered = await LogWriter.open(log.directory);
  await append(recovered, ['f']);
  expect(await readTexts(await reopen(recovered))).toEqual('abcdef'.split(''));
});

it('removes the segments of a batch whose commit frame is missing', async () => {
  const log = await openLog();
  log.maxSegmentBytes = 100;
  await append(log, ['a']);
  await append(log, 'bcdefghijklm'.split(''));
  await log.close();
  writeFileSync(log.segments.at(-1)!.path, '');
  expect(await readTexts(await LogWriter.open(log.directory))).toEqual(['a']);
  expect(listFiles(log.directory)).toHaveLength(1);
});

it('reports damage before the last commit, and changes nothing', async () => {
  const log = await openLog();
  await append(log, ['a']);
  await log.seal();
  for (const body of 'bc') await append(log, [body]);
  await log.close();
  for (const { path } of log.segments) {
    const intact = readFileSync(path);
    for (const offset of [0, 20, 62]) {
      const damaged = Buffer.from(intact).fill(255, offset, offset + 1);
      writeFileSync(path, damaged);
      await expect(LogWriter.open(log.directory).then(readTexts)).rejects.toMatchObject({
        code: 'storage_corrupt',
      });
      expect(readFileSync(path)).toEqual(damaged);
    }
    writeFileSync(path, intact);
  }
});

it('compacts events that came one at a time', async () => {
  const log = await openLog();
  for (let index = 0; index < 200; index++)
    await append(log, [`{"id":"sensor-${index % 10}","value":1}`], index);
  const [events, megabytes] = [await readEvents(log), measureMegabytes(log.directory)];
  await log.close();
  await log.compactNextSegment();
  // The replaced file is still there, as after a crash.
  expect(await readEvents(await reopen(log))).toEqual(events);
  expect(measureMegabytes(log.directory)).toBeLessThan(megabytes / 10);
});

it.each([
  ['in order', [10, 20, 60, 70], 3],
  ['with one from the future among the expired', [10, 9000, 20, 60], 4],
  ['with one from the future last', [10, 9000], 2],
  ['with one from the past after a live one', [10, 60, 1, 70], 2],
])('finds the first live event among times %s', async (_, timestamps, expected) => {
  for (const maxEvents of [1, 100]) {
    const log = await openLog();
    await log.append(
      packRuns(
        timestamps.map((timestamp) => ({ headers: {}, timestamp, bodies: ['x'] })),
        { maxEvents, maxBytes: 1000 },
      ),
    );
    await log.close();
    const cursor = new ExpiryCursor(new LogReader(log.directory, log));
    expect(await cursor.findFirstLive(10_000, 10_000)).toBe(timestamps.length + 1);
    expect(await cursor.findFirstLive(50, 100)).toBe(expected);
  }
});
