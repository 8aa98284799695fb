// The thread on which formats run. It may be terminated at any moment, so it holds nothing but readers.
import { isAscii, isUtf8 } from 'node:buffer';
import { serialize } from 'node:v8';
import { parentPort, workerData } from 'node:worker_threads';
import { LRUCache } from 'lru-cache';
import { getErrorMessage } from '../../lib/errors';
import { getEventCharset } from '../formats/event';
import type { EventHeaders } from '../formats/plugin';
import { type ParseResult, RowParser } from '../formats/row-parser';
import { type Body, countEvents } from '../log/event-block';
import { listBuffers } from '../row-codec/column-encoder';
import { ViewRowsBuilder } from '../row-codec/view-rows';
import { FlatJsonReader } from './flat-json';
import { type Job, NO_EVENT, STARTING_FORMAT, type WorkerResponse } from './jobs';

/** Bytes become text this many at a time: V8 frees a longer string at far greater cost. */
const TEXT_WINDOW_BYTES = 96 * 1024;

interface Readers {
  general: RowParser;
  flatJson: FlatJsonReader | undefined;
}

/** An object, not a callback, since V8 would compile the parse loop again for each job's closure. */
interface Collector {
  addEvent(sequence: number, timestamp: number, rows: unknown[][], error: string | null): void;
}

class ResultCollector implements Collector {
  readonly results: ParseResult[] = [];

  constructor(private readonly keepsRows: boolean) {}

  addEvent(_sequence: number, _timestamp: number, rows: unknown[][], error: string | null): void {
    this.results.push({ rows: this.keepsRows ? rows.map((row) => row.slice()) : [], error });
  }
}

/** Tells the pool on which event a format hangs. */
const progress = workerData as Int32Array;
const readersByFormat = new LRUCache<string, Readers>({ max: 64 });

parentPort?.on('message', (job: Job) => {
  let response: WorkerResponse;
  let transferList: ArrayBuffer[] = [];
  try {
    if (job.output === 'viewRows') {
      const result = parseBlock(
        job,
        new ViewRowsBuilder(job.format.columns, countEvents(job.block)),
      ).finish();
      transferList = listBuffers(result);
      response = { result };
    } else {
      response = {
        result: serialize(parseBlock(job, new ResultCollector(job.output === 'records')).results),
      };
    }
  } catch (error) {
    response = { formatError: getErrorMessage(error) };
  }
  progress[0] = NO_EVENT;
  parentPort?.postMessage(response, transferList);
});

function getReaders({ format, output }: Job): Readers {
  const exact = output === 'viewRows';
  const key = `${format.fingerprint} ${exact} ${format.directory} ${JSON.stringify(format.columns)}`;
  const readers = readersByFormat.get(key) ?? {
    general: new RowParser(format, { exact }),
    flatJson: exact && FlatJsonReader.supports(format) ? new FlatJsonReader(format) : undefined,
  };
  readersByFormat.set(key, readers);
  return readers;
}

function parseBlock<T extends Collector>(job: Job, collector: T): T {
  const { spans, runs, firstSequence = 0 } = job.block;
  const { knownErrors } = job;
  Atomics.store(progress, 0, STARTING_FORMAT);
  const { general, flatJson } = getReaders(job);
  const window = new TextWindow(job.block.bytes);
  let index = 0;
  for (const { headers, timestamp, count } of runs) {
    const fastReader = isUtf8Event(Object.freeze(headers)) ? flatJson : undefined;
    for (const runEnd = index + count; index < runEnd; index++) {
      progress[0] = index;
      window.moveTo(spans[2 * index]!, spans[2 * index + 1]!);
      const knownError = knownErrors.size === 0 ? undefined : knownErrors.get(index);
      if (knownError !== undefined) collector.addEvent(firstSequence + index, timestamp, [], knownError);
      else if (fastReader?.read(window.bytes, window.text, window.start, window.end))
        collector.addEvent(firstSequence + index, timestamp, fastReader.rows, null);
      else {
        const { rows, error } = general.parse(window.getBody(), headers, timestamp);
        collector.addEvent(firstSequence + index, timestamp, rows, error);
      }
    }
  }
  Atomics.store(progress, 0, NO_EVENT);
  return collector;
}

function isUtf8Event(headers: EventHeaders): boolean {
  return getEventCharset(headers, undefined) === undefined;
}

/** A part of a block as bytes and as Latin-1 text. Slicing that text is much faster than decoding each body. */
class TextWindow {
  bytes: Buffer = Buffer.alloc(0);
  text = '';
  /** The bounds of the current body in `bytes` and `text`. */
  start = 0;
  end = 0;
  readonly #source: Buffer;
  #offset = 0;
  #isAscii = true;

  constructor({ buffer, byteOffset, length }: Uint8Array) {
    this.#source = Buffer.from(buffer, byteOffset, length);
  }

  /** `start` and `end` are offsets in the block, in ascending order. */
  moveTo(start: number, end: number): void {
    if (end > this.#offset + this.bytes.length) {
      this.#offset = start;
      this.bytes = this.#source.subarray(start, Math.max(end, start + TEXT_WINDOW_BYTES));
      this.text = this.bytes.toString('latin1');
      this.#isAscii = isAscii(this.bytes);
    }
    this.start = start - this.#offset;
    this.end = end - this.#offset;
  }

  /** Text if the bytes are UTF-8, else a copy of the bytes. */
  getBody(): Body {
    if (this.#isAscii) return this.text.slice(this.start, this.end);
    const text = this.bytes.toString('utf8', this.start, this.end);
    if (!text.includes('\ufffd')) return text;
    const bytes = this.bytes.subarray(this.start, this.end);
    return isUtf8(bytes) ? text : Buffer.from(bytes);
  }
}
