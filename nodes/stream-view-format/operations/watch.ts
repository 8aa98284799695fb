import { setTimeout as sleep } from 'node:timers/promises';
import { TimeSlicer } from '../../lib/async/time-slicer';
import { getErrorMessage } from '../../lib/errors';
import { countEvents } from '../log/event-block';
import { runJob } from '../parser-pool/pool';
import { PAGE_LIMITS, resolveFormatChoice } from '../runtime/parsing';
import type { Stream } from '../runtime/stream';
import { getFormatChoice, type OperationContext } from './context';
import { createInvalidEventError, deserializeEvents, EventCounter, type ParsedEvent } from './records';

const RETRY_MS = 1000;

/** Sends each record that arrives from now on. A stream that is deleted and created again is followed from its start. */
export function startWatching(context: OperationContext): undefined {
  const { catalog, options } = context;
  const closing = new AbortController();
  const { signal } = closing;
  const counter = new EventCounter(context, 'status.watched');
  /** The last event that was sent. */
  let position: { streamId: number | undefined; sequence: number } | undefined;
  let watchedStream: Stream | undefined;
  let hasParsedBefore = false;
  context.onClose(() => closing.abort());

  /** One event can hold any number of records, and Node-RED delivers in one iteration all that was sent in the last. */
  async function sendRecords(events: ParsedEvent[]): Promise<void> {
    const timeSlicer = new TimeSlicer();
    for (const { records, error } of events) {
      for (const payload of records) {
        if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
        if (signal.aborted) return;
        context.send({ topic: options.stream, payload });
      }
      if (error === null) continue;
      counter.addInvalid(error);
      context.reportError(createInvalidEventError(error), { topic: options.stream });
    }
    counter.add(events.length);
  }

  /** Sends the events after `position`, or waits for some. */
  async function sendNewEvents(): Promise<void> {
    const { registry } = await catalog.withStorage((storage) => {
      const stream = storage.registry.streams.get(options.stream);
      position ??= { streamId: stream?.definition.id, sequence: stream?.log.lastSequence ?? 0 };
      return storage;
    });
    const stream = registry.streams.get(options.stream);
    watchedStream = stream;
    if (!stream) return registry.streamCreated.wait();
    const streamId = stream.definition.id;
    const sequence = position?.streamId === streamId ? position.sequence : 0;
    const { lastSequence } = stream.log;
    if (sequence >= lastSequence) return stream.changed.wait();
    const format = await resolveFormatChoice(catalog, getFormatChoice(options));
    for await (const block of stream.reader.readBlocks(sequence + 1, lastSequence, PAGE_LIMITS)) {
      const results = await runJob({ format, block, output: 'records' }, { signal, hasParsedBefore });
      hasParsedBefore = true;
      context.setError(undefined);
      await sendRecords(deserializeEvents(format, results));
      position = { streamId, sequence: block.firstSequence + countEvents(block) - 1 };
    }
    position = { streamId, sequence: lastSequence };
  }

  void (async () => {
    while (!signal.aborted) {
      await sendNewEvents().catch((error: unknown) => {
        if (!signal.aborted && catalog.isOpen && !watchedStream?.isDeleted)
          context.setError(getErrorMessage(error));
        return sleep(RETRY_MS, undefined, { ref: false });
      });
    }
  })();
}
