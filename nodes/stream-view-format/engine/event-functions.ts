// SQL functions that read raw events from the log, given a stream's id and a sequence number. DuckDB calls them only
// for the columns that a query uses, and only for the rows that pass its other filters.
import { isUtf8 } from 'node:buffer';
import { DOUBLE, DuckDBScalarFunction, type DuckDBType, VARCHAR } from '@duckdb/node-api';
import { LRUCache } from 'lru-cache';
import { getErrorMessage } from '../../lib/errors';
import { MEGABYTE } from '../../lib/limits';
import { countEvents, getBody } from '../log/event-block';
import type { LogReader, StoredBlock } from '../log/log-reader';
import { toWellFormedJson } from '../row-codec/sql-types';
import type { Connection } from './database';

export const EVENT_FUNCTIONS = {
  /** Bytes that are not UTF-8 appear as `\xHH`. */
  body: 'datagate_event_body',
  /** As JSON text. */
  headers: 'datagate_event_headers',
  /** In milliseconds. */
  timestamp: 'datagate_event_timestamp',
};

/** A chunk of rows spans a few frames, which each function and each of DuckDB's threads visit in turn. */
const CACHE_BYTES = 8 * MEGABYTE;

/** A decoded frame, with the run of each event. */
class DecodedFrame {
  readonly #runIndexes: Uint16Array;
  readonly #headerTexts: string[] = [];

  constructor(readonly block: StoredBlock) {
    this.#runIndexes = new Uint16Array(countEvents(block));
    let start = 0;
    block.runs.forEach(({ count }, runIndex) => this.#runIndexes.fill(runIndex, start, (start += count)));
  }

  has(sequence: number): boolean {
    return this.#runIndexes[sequence - this.block.firstSequence] !== undefined;
  }

  getBodyText(index: number): string {
    const { bytes, spans } = this.block;
    const text = bytes.toString('utf8', spans[2 * index], spans[2 * index + 1]);
    if (!text.includes('\ufffd') || isUtf8(getBody(this.block, index))) return text;
    // As DuckDB casts a BLOB.
    return escapeCharacters(getBody(this.block, index).toString('latin1'), /[^ -~]|["'\\]/g);
  }

  getHeaderText(index: number): string {
    const runIndex = this.#runIndexes[index]!;
    return (this.#headerTexts[runIndex] ??= toWellFormedJson(
      JSON.stringify(this.block.runs[runIndex]!.headers),
    ));
  }

  getTimestamp(index: number): number {
    return this.block.runs[this.#runIndexes[index]!]!.timestamp;
  }
}

/** Writes each character that `pattern` matches as `\xHH`. */
export function escapeCharacters(text: string, pattern: RegExp): string {
  return text.replace(
    pattern,
    (character) => `\\x${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );
}

/** A query that calls the functions must first await `loadIndex` of each reader. */
export function registerEventFunctions(
  connection: Connection,
  getReader: (streamId: number) => LogReader,
): void {
  const cache = new LRUCache<string, DecodedFrame>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ block }) => block.bytes.length + 1024,
  });
  const readFrame = (streamId: number, sequence: number): DecodedFrame => {
    const reader = getReader(streamId);
    const frame = reader.getIndexedFrame(sequence);
    const key = `${frame.path} ${frame.offset}`;
    const decoded = cache.get(key) ?? new DecodedFrame(reader.readFrameSync(frame));
    cache.set(key, decoded);
    return decoded;
  };
  const register = (
    name: string,
    returnType: DuckDBType,
    getValue: (frame: DecodedFrame, index: number) => string | number,
  ): void =>
    connection.registerScalarFunction(
      DuckDBScalarFunction.create({
        name,
        returnType,
        parameterTypes: [DOUBLE, DOUBLE],
        mainFunction(info, input, output) {
          const streamId = input.getColumnVector(0).getItem(0) as number;
          const sequences = input.getColumnVector(1);
          let frame: DecodedFrame | undefined;
          try {
            for (let rowIndex = 0, { rowCount } = input; rowIndex < rowCount; rowIndex++) {
              const sequence = sequences.getItem(rowIndex) as number | null;
              if (sequence !== null && !frame?.has(sequence)) frame = readFrame(streamId, sequence);
              output.setItem(
                rowIndex,
                sequence === null ? null : getValue(frame!, sequence - frame!.block.firstSequence),
              );
            }
            output.flush();
          } catch (error) {
            info.setError(getErrorMessage(error));
          }
        },
      }),
    );
  register(EVENT_FUNCTIONS.body, VARCHAR, (frame, index) => frame.getBodyText(index));
  register(EVENT_FUNCTIONS.headers, VARCHAR, (frame, index) => frame.getHeaderText(index));
  register(EVENT_FUNCTIONS.timestamp, DOUBLE, (frame, index) => frame.getTimestamp(index));
}
