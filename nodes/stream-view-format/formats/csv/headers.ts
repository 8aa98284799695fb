import type { DecimalSeparator } from '../../../lib/csv/locale';
import type { LocaleFormat } from '../../../lib/csv/values';
import type { DateOrder } from '../../../lib/schema/temporal';
import type { EventHeaders } from '../plugin';

/** The event headers that store a CSV file's layout with each of its records. */
export const TABLE_HEADERS = {
  delimiter: 'csv.delimiter',
  /** The text of the candidate header row. Each view decides whether it is a header. */
  header: 'csv.header',
  /** The same row in Base64 if it is invalid in the declared charset, for a view with a `charset` setting. */
  headerBytes: 'csv.header.base64',
  /** `title` or `header`, on the candidate header row and the rows above it. */
  role: 'csv.role',
  /** `true` on that row alone, if it has names above columns of numbers. */
  isHeaderLikely: 'csv.header.likely',
  /** The rows below that one which may be the header instead, one per line. */
  subheaders: 'csv.subheaders',
  /** The text of a row of units below the header. */
  units: 'csv.units',
  /** The currency of each column, separated by commas. */
  currencies: 'csv.currencies',
  decimal: 'csv.decimal',
  dateOrder: 'csv.date.order',
} as const;

/** Returns the locale format that was detected in the event's file. */
export function getFileLocale(headers: EventHeaders): LocaleFormat {
  return {
    decimal: headers[TABLE_HEADERS.decimal] as DecimalSeparator | undefined,
    isDecimalExplicit: false,
    dateOrder: headers[TABLE_HEADERS.dateOrder] as DateOrder | undefined,
  };
}
