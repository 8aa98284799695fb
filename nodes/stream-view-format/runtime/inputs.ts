// What a message or a request gives to store or to parse.
import { createReadStream } from 'node:fs';
import { TimeSlicer } from '../../lib/async/time-slicer';
import { lazy } from '../../lib/lazy';
import { MEGABYTE } from '../../lib/limits';
import type { EventHeaders } from '../formats/plugin';
import type { Body, EventRun } from '../log/event-block';

const loadSplitter = lazy(() => require('../formats/splitter') as typeof import('../formats/splitter'));

/** Inputs share a commit or a parser job up to this size. */
export const MAX_GROUP_BYTES = 2 * MEGABYTE;
/** A file is split this many bytes at a time. The splitter makes text of them, and V8 frees a longer string slowly. */
const CHUNK_BYTES = 96 * 1024;
/** What an input and an event cost beyond their bytes. */
const INPUT_OVERHEAD = 400;
const EVENT_OVERHEAD = 16;

/** A file that is still to be split into events. A large one waits in the spool directory. */
export interface Upload {
  content: Body | { path: string };
  contentType?: string | undefined;
  /** The name of the format that will read it. */
  format?: string | undefined;
}

/** The events of one message or request: all are stored, or none. */
export type Input = { headers: EventHeaders; timestamp?: number } & ({ bodies: Body[] } | { upload: Upload });

export function isSpooled(input: Input): boolean {
  return 'upload' in input && typeof input.upload.content === 'object' && 'path' in input.upload.content;
}

/** Roughly the memory that the input takes. */
export function estimateInputBytes(input: Input): number {
  if ('bodies' in input)
    return input.bodies.reduce((sum, { length }) => sum + length + EVENT_OVERHEAD, INPUT_OVERHEAD);
  return INPUT_OVERHEAD + (isSpooled(input) ? 0 : (input.upload.content as Body).length);
}

/** Throws if a file of this type cannot be split into events. */
export function assertSplittable(contentType: string | undefined): void {
  new (loadSplitter().FileSplitter)({ contentType });
}

/** Yields the events of `input`. `format` says how to split a file that names no format. */
export async function* splitInput(
  input: Input,
  timestamp: number,
  format: string | undefined,
): AsyncGenerator<EventRun> {
  const { headers } = input;
  if ('bodies' in input) return yield { headers, timestamp, bodies: input.bodies };
  const { content, contentType } = input.upload;
  const splitter = new (loadSplitter().FileSplitter)({
    contentType,
    format: input.upload.format ?? format,
    headers,
  });
  const timeSlicer = new TimeSlicer();
  for await (const chunk of readChunks(content)) {
    for (let offset = 0; offset < chunk.length; offset += CHUNK_BYTES) {
      for (const batch of splitter.push(chunk.subarray(offset, offset + CHUNK_BYTES)))
        yield { ...batch, timestamp };
      if (timeSlicer.shouldYield(CHUNK_BYTES)) await timeSlicer.yieldToEventLoop();
    }
  }
  for (const batch of splitter.end()) yield { ...batch, timestamp };
}

async function* readChunks(content: Upload['content']): AsyncGenerator<Buffer> {
  if (typeof content !== 'string')
    return yield* 'path' in content ? createReadStream(content.path, { highWaterMark: MEGABYTE }) : [content];
  // Encoding a long text at once would block the event loop.
  for (let start = 0, end = 0; start < content.length; start = end) {
    end = start + MEGABYTE;
    if ((content.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    yield Buffer.from(content.slice(start, end));
  }
}
