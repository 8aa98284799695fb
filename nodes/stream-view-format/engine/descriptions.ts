// The counts and the events of a stream, as the REST interface shows them.
import { isUtf8 } from 'node:buffer';
import sortBy from 'lodash/sortBy';
import { countEvents, sliceRuns } from '../log/event-block';
import type { Frame } from '../log/log-reader';
import type { EventRange, Output, StreamStats, StreamSummary, ViewCounts } from '../protocol';
import type { Stream } from './catalog';
import { escapeCharacters } from './event-functions';
import { bufferOutput } from './output';
import type { View } from './view';

/** The counts as they stand, without waiting for the views. */
export async function summarizeStream(stream: Stream, includesViews: boolean): Promise<StreamSummary> {
  const summary = { name: stream.name, events: stream.lastSequence + 1 - stream.firstLiveSequence };
  if (!includesViews) return { ...summary, views: [] };
  const views = sortBy(stream.views, ({ definition }) => definition.name ?? '');
  const [defaultCounts, ...counts] = await Promise.all(views.map((view) => countView(stream, view)));
  return {
    ...summary,
    ...defaultCounts,
    views: counts.map((count, index) => ({ id: views[index + 1]!.definition.name!, ...count })),
  };
}

async function countView(stream: Stream, view: View): Promise<ViewCounts> {
  const { rows, unparsed, partial } = await view.countRows(stream.firstLiveSequence);
  return {
    table: view.definition.table,
    format: view.definition.format.name,
    rows,
    failed: unparsed + partial,
    pending: stream.lastSequence - Math.max(view.lastSequence, stream.firstLiveSequence - 1),
    problem: view.problem?.message,
  };
}

export async function measureEvents({
  reader,
  liveRange,
}: Stream): Promise<Pick<StreamStats, 'first' | 'last' | 'bytes'>> {
  const { firstSequence, lastSequence } = liveRange;
  const stats: Pick<StreamStats, 'first' | 'last' | 'bytes'> = { bytes: 0 };
  const add = (minTimestamp: number, maxTimestamp: number, bytes: number): void => {
    stats.first = Math.min(stats.first ?? Infinity, minTimestamp);
    stats.last = Math.max(stats.last ?? -Infinity, maxTimestamp);
    stats.bytes += bytes;
  };
  let sequence = firstSequence;
  for await (const frame of reader.listFrames(firstSequence, lastSequence)) {
    if (frame.firstSequence >= sequence) add(frame.minTimestamp, frame.maxTimestamp, frame.bodyBytes);
    else {
      for await (const block of reader.readBlocks(sequence, frame.lastSequence)) {
        for (const { timestamp } of block.runs) add(timestamp, timestamp, 0);
        stats.bytes += block.bytes.length - countEvents(block);
      }
    }
    sequence = frame.lastSequence + 1;
  }
  return stats;
}

/** Returns undefined if no event is in the range. */
export async function listEvents(
  { reader, liveRange }: Stream,
  range: EventRange,
): Promise<Output | undefined> {
  const { start, end, limit = Infinity, newestFirst } = range;
  const frames: Frame[] = [];
  for await (const frame of reader.listFrames(liveRange.firstSequence, liveRange.lastSequence))
    if (frame.maxTimestamp >= start && frame.minTimestamp < end) frames.push(frame);
  let count = 0;
  const output = await bufferOutput(async (write) => {
    for (const frame of newestFirst ? frames.toReversed() : frames) {
      const block = count < limit && (await reader.readFrameAt(frame.lastSequence));
      if (!block) continue;
      // After a compaction, the block holds more than the frame did.
      const startIndex = Math.max(frame.firstSequence, liveRange.firstSequence) - block.firstSequence;
      const runs = sliceRuns(block, startIndex, frame.lastSequence + 1 - block.firstSequence).toArray();
      for (const run of newestFirst ? runs.toReversed() : runs) {
        if (run.timestamp < start || run.timestamp >= end) continue;
        const prefix = `{"timestamp":${run.timestamp},"headers":${JSON.stringify(run.headers)},"body":`;
        for (let step = 0; step < countEvents(run) && count < limit; step++) {
          const index = newestFirst ? countEvents(run) - 1 - step : step;
          const body = toPrintable(run.bytes.subarray(run.spans[2 * index], run.spans[2 * index + 1]));
          await write(`${count++ === 0 ? '[' : ','}${prefix}${JSON.stringify(body)}}`);
        }
      }
    }
    await write(']');
  });
  return count === 0 ? undefined : output;
}

function toPrintable(body: Buffer): string {
  if (isUtf8(body)) return escapeCharacters(body.toString(), /[^\t\n\r -~\xa0-\uffff]/g);
  return escapeCharacters(body.toString('latin1'), /[^ -~]/g);
}
