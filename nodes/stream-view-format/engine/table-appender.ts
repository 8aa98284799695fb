import { type DuckDBAppender, DuckDBDataChunk } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import type { Type } from '../../lib/schema/types';
import type { EncodedColumn, EncodedRows } from '../row-codec/column-encoder';
import { formatCast, isNativeType, toSqlType } from '../row-codec/sql-types';
import type { Connection } from './database';
import { parseDuckDbError } from './failures';

const VECTOR_ROWS = duckdb.vector_size();
const CAST_ERROR_TYPES = ['Conversion', 'Invalid Input', 'Out of Range'];
const ALL_NULL = new ArrayBuffer(VECTOR_ROWS / 8);

/** A value that fits its schema type and still not its SQL type, such as a time with an offset of +17:00. */
export interface UncastableValue {
  /** The value in the first column of its row. */
  rowKey: unknown;
  columnIndex: number;
  text: string;
}

/**
 * Appends encoded rows to a table, through a connection that it has to itself. If every column is of a native type,
 * the rows are copied straight in. Otherwise they pass through a temporary table, from which SQL casts them.
 */
export class TableAppender {
  readonly #isDirect: boolean;
  #target: { appender: DuckDBAppender; chunk: DuckDBDataChunk } | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly schema: string,
    private readonly table: string,
    private readonly types: readonly Type[],
  ) {
    this.#isDirect = types.every(isNativeType);
  }

  /** The rows are visible after `flush`. If it returns any values, it has appended nothing. */
  async append(rows: EncodedRows): Promise<UncastableValue[]> {
    const { appender, chunk } = (this.#target ??= await this.#open());
    if (!this.#isDirect) await this.connection.run('DELETE FROM temp.staging');
    const longTextCursors = rows.columns.map(() => 0);
    for (let start = 0; start < rows.rowCount; start += VECTOR_ROWS) {
      const count = Math.min(VECTOR_ROWS, rows.rowCount - start);
      chunk.reset();
      chunk.rowCount = count;
      for (const [index, column] of rows.columns.entries()) {
        const vector = duckdb.data_chunk_get_vector(chunk.chunk, index);
        longTextCursors[index] = fillVector(vector, column, start, count, longTextCursors[index]!);
      }
      appender.appendDataChunk(chunk);
    }
    if (this.#isDirect) return [];
    appender.flushSync();
    return this.#insertStaged();
  }

  flush(): void {
    if (this.#isDirect) this.#target?.appender.flushSync();
  }

  /** Discards the rows that were not flushed. A later `append` finds the table again, which may be replaced meanwhile. */
  close(): void {
    this.#target?.appender.clear();
    this.#target?.appender.closeSync();
    this.#target = undefined;
  }

  async #open(): Promise<{ appender: DuckDBAppender; chunk: DuckDBDataChunk }> {
    if (!this.#isDirect) {
      const columns = this.types.map(
        (type, index) => `c${index} ${isNativeType(type) ? toSqlType(type) : 'VARCHAR'}`,
      );
      await this.connection.run(`CREATE OR REPLACE TEMP TABLE staging (${columns.join()})`);
    }
    const appender = await (this.#isDirect
      ? this.connection.createAppender(this.table, this.schema)
      : this.connection.createAppender('staging', 'main', 'temp'));
    return {
      appender,
      chunk: DuckDBDataChunk.create(this.types.map((_, index) => appender.columnType(index))),
    };
  }

  async #insertStaged(): Promise<UncastableValue[]> {
    const casts = this.types.map((type, index) =>
      isNativeType(type) ? `c${index}` : formatCast(`c${index}`, type),
    );
    try {
      await this.connection.run(
        `INSERT INTO ${this.schema}."${this.table}" SELECT ${casts.join()} FROM temp.staging`,
      );
      return [];
    } catch (error) {
      if (!CAST_ERROR_TYPES.includes(parseDuckDbError(error).type)) throw error;
      const values: UncastableValue[] = [];
      for (const [columnIndex, cast] of casts.entries()) {
        if (isNativeType(this.types[columnIndex]!)) continue;
        const result = await this.connection.run(
          `SELECT c0, left(c${columnIndex}, 200) FROM temp.staging WHERE c${columnIndex} IS NOT NULL AND TRY(${cast}) IS NULL`,
        );
        for (const [rowKey, text] of await result.getRows())
          values.push({ rowKey, columnIndex, text: String(text) });
      }
      if (values.length === 0) throw error;
      return values;
    }
  }
}

/** Copies `count` rows from `start`. `cursor` is the index of the next long text; returns its new value. */
function fillVector(
  vector: duckdb.Vector,
  column: EncodedColumn,
  start: number,
  count: number,
  cursor: number,
): number {
  const { width, values, validity, longTexts } = column;
  const setCount = Math.min(count, values.length / width - start);
  duckdb.vector_ensure_validity_writable(vector);
  if (setCount < count) duckdb.copy_data_to_vector_validity(vector, 0, ALL_NULL, 0, ALL_NULL.byteLength);
  if (setCount <= 0) return cursor;
  duckdb.copy_data_to_vector(vector, 0, values.buffer, start * width, setCount * width);
  duckdb.copy_data_to_vector_validity(vector, 0, validity.buffer, start / 8, Math.ceil(setCount / 8));
  for (; longTexts && longTexts.rowIndexes[cursor]! < start + count; cursor++) {
    const text = longTexts.bytes.subarray(longTexts.ends[cursor - 1] ?? 0, longTexts.ends[cursor]);
    duckdb.vector_assign_string_element_len(vector, longTexts.rowIndexes[cursor]! - start, text);
  }
  return cursor;
}
