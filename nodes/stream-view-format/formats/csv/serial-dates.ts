/** Spreadsheets export a date that has no date format as its serial number: the days since an epoch. */
import type { Type } from '../plugin';

export const SERIAL_DATE_SYSTEMS = ['1900', '1904'] as const;
export type SerialDateSystem = (typeof SERIAL_DATE_SYSTEMS)[number];

/** The 1900 system counts a 29 February 1900 that does not exist. */
const EPOCHS = { '1900': '1899-12-30', '1904': '1904-01-01' };
/** Five digits cover the years 1927 to 2173, and exclude a bare year and yyyyMMdd. */
const SERIAL = /^\s*\d{5}(?:[.,]\d+)?\s*$/;
const SECONDS_PER_DAY = 86_400;

type CellReader = (cell: string) => unknown;

/** Extends the reader of a date or timestamp column. Without `system`, a serial number is an error. */
export function addSerialDates(
  readCell: CellReader,
  { kind }: Type,
  system: SerialDateSystem | undefined,
): CellReader {
  if (kind !== 'date' && kind !== 'timestamp') return readCell;
  return (cell) => {
    // The first test excludes ISO 8601 quickly.
    if (cell[4] === '-' || !SERIAL.test(cell)) return readCell(cell);
    if (!system)
      return new Error(
        `"${cell}" looks like a spreadsheet's serial date; set serial_dates to 1900, or to 1904 for that date system.`,
      );
    const seconds = Math.round(Number(cell.replace(',', '.')) * SECONDS_PER_DAY);
    const dateTime = Temporal.PlainDateTime.from(EPOCHS[system]).add({ seconds }).toString();
    return kind === 'date' ? dateTime.replace('T00:00:00', '') : dateTime;
  };
}
