import type { DuckDBDataChunk, DuckDBValue } from '@duckdb/node-api';
import { MEGABYTE } from '../../../lib/limits';

const PAGE_LENGTH = 4 * MEGABYTE;

/** A chunk has up to 2,048 rows however long they are, which may be more than one string or the heap can hold. */
export function* splitChunk(chunk: DuckDBDataChunk): Generator<DuckDBValue[][]> {
  const { rowCount, columnCount } = chunk;
  const vectors = Array.from({ length: columnCount }, (_, columnIndex) => chunk.getColumnVector(columnIndex));
  for (let rowIndex = 0; rowIndex < rowCount;) {
    const page: DuckDBValue[][] = [];
    for (let length = 0; rowIndex < rowCount && length < PAGE_LENGTH; rowIndex++) {
      const row = vectors.map((vector) => vector.getItem(rowIndex));
      page.push(row);
      length += estimateLength(row);
    }
    yield page;
  }
}

/** Roughly. Lists, maps, unions and blobs are plain holders of their parts. */
function estimateLength(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return 8;
  let length = 0;
  if (Array.isArray(value)) for (const item of value) length += estimateLength(item);
  else for (const key in value) length += estimateLength((value as Record<string, unknown>)[key]);
  return length;
}
