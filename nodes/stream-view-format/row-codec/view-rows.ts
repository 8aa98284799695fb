import type { Field } from '../formats/plugin';
import { ColumnEncoder, type EncodedRows } from './column-encoder';
import { createPrecisionTest } from './sql-types';
import { listTemporalFields, type ZoneTest } from './time-zones';

/** The columns that a view stores before its own, which are named `c0`, `c1` and so on. */
export const EVENT_FIELDS: Field[] = [
  { name: 'seq', type: { kind: 'integer', bits: 64 } },
  // The time of arrival, in milliseconds.
  { name: 'ts', type: { kind: 'integer', bits: 64 } },
  // True in the one row of an event that gave no record, and otherwise NULL.
  { name: 'is_placeholder', type: { kind: 'boolean' } },
  { name: 'error', type: { kind: 'string' } },
];

export interface RowCounts {
  rows: number;
  /** Events that failed and gave no row. */
  unparsed: number;
  /** Events that gave a row that lacks a value. */
  partial: number;
}

export interface ViewRows extends EncodedRows {
  counts: RowCounts;
  /** The temporal fields that hold a value with a UTC offset. */
  zonedFieldIds: number[];
}

export function sumRowCounts(parts: readonly RowCounts[]): RowCounts {
  const sum = (name: keyof RowCounts): number => parts.reduce((total, counts) => total + counts[name], 0);
  return { rows: sum('rows'), unparsed: sum('unparsed'), partial: sum('partial') };
}

/** Encodes parse results as the rows that a view stores. Every event gets a row, so none can disappear. */
export class ViewRowsBuilder {
  readonly #counts: RowCounts = { rows: 0, unparsed: 0, partial: 0 };
  readonly #eventColumns: [
    sequence: ColumnEncoder,
    timestamp: ColumnEncoder,
    isPlaceholder: ColumnEncoder,
    error: ColumnEncoder,
  ];
  readonly #columns: ColumnEncoder[];
  readonly #precisionTests: { name: string; columnIndex: number; test: (value: unknown) => boolean }[];
  /** The temporal fields in which no UTC offset has been seen yet. */
  #unzonedFields: { columnIndex: number; id: number; hasZone: ZoneTest }[];
  readonly #zonedFieldIds: number[] = [];
  #rowCount = 0;

  constructor(fields: readonly Field[], eventCount: number) {
    const createEncoder = ({ type }: Field): ColumnEncoder => new ColumnEncoder(type, eventCount);
    this.#eventColumns = EVENT_FIELDS.map(createEncoder) as never;
    this.#columns = fields.map(createEncoder);
    this.#unzonedFields = listTemporalFields(fields).flatMap((temporalFields, columnIndex) =>
      temporalFields.map((field) => ({ ...field, columnIndex })),
    );
    this.#precisionTests = fields.flatMap(({ name, type }, columnIndex) => {
      const test = createPrecisionTest(type);
      return test ? { name, columnIndex, test } : [];
    });
  }

  /** Copies the values of `rows`. */
  addEvent(sequence: number, timestamp: number, rows: readonly unknown[][], parseError: string | null): void {
    const error = parseError ?? this.#getPrecisionError(rows);
    this.#counts.rows += rows.length;
    if (error !== null) this.#counts[rows.length === 0 ? 'unparsed' : 'partial']++;
    if (rows.length === 0) this.#eventColumns[2].set(this.#startRow(sequence, timestamp, error), true);
    const columns = this.#columns;
    for (const row of rows) {
      const rowIndex = this.#startRow(sequence, timestamp, error);
      for (let index = 0; index < columns.length; index++)
        if (row[index] !== null) columns[index]!.set(rowIndex, row[index]);
      for (const field of this.#unzonedFields) {
        if (!field.hasZone(row[field.columnIndex])) continue;
        this.#zonedFieldIds.push(field.id);
        this.#unzonedFields = this.#unzonedFields.filter(({ id }) => id !== field.id);
      }
    }
  }

  finish(): ViewRows {
    const columns = [...this.#eventColumns, ...this.#columns].map((column) => column.finish());
    return { rowCount: this.#rowCount, columns, counts: this.#counts, zonedFieldIds: this.#zonedFieldIds };
  }

  /** A timestamp with sub-microsecond digits is stored truncated, and its event is counted as `partial`. */
  #getPrecisionError(rows: readonly unknown[][]): string | null {
    for (const { name, columnIndex, test } of this.#precisionTests) {
      for (const row of rows) {
        if (test(row[columnIndex]))
          return `Field "${name}": SQL keeps a time to the microsecond. For every digit, make it a string and cast it to TIMESTAMP_NS.`;
      }
    }
    return null;
  }

  #startRow(sequence: number, timestamp: number, error: string | null): number {
    const rowIndex = this.#rowCount++;
    this.#eventColumns[0].set(rowIndex, sequence);
    this.#eventColumns[1].set(rowIndex, timestamp);
    if (error !== null) this.#eventColumns[3].set(rowIndex, error);
    return rowIndex;
  }
}
