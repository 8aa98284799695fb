import { GatewayError } from '../../lib/errors';
import { createConverter } from '../../lib/schema/convert';
import type { DateOrder } from '../../lib/schema/temporal';
import { compareNumbers, isNumeric, type Numeric } from '../compare-numbers';
import { toText } from '../request/placeholders';

/** `value` is in milliseconds since the epoch, and `fraction` is the part of a millisecond that it omits. */
interface TimeKey {
  kind: 'time';
  value: number;
  fraction: number;
}

export type SortKey = { kind: 'number'; value: Numeric } | TimeKey | { kind: 'text'; value: string };

const TWO_DIGIT_YEAR = /^(\d\d?([-/.])\d\d?\2)(\d\d)(?![\d.])/;
const TIME_FIELD_NAME = /time|date|epoch|created|modified|changed|(?:^|[_.-])(?:at|on|ts)$/i;

/** NaN for keys of different kinds, such as a date and an initial `0`. */
export function compareKeys(a: SortKey, b: SortKey): number {
  if (a.kind !== b.kind) return NaN;
  if (a.kind === 'number') return compareNumbers(a.value, b.value as Numeric);
  if (a.kind === 'time') return a.value - (b as TimeKey).value || a.fraction - (b as TimeKey).fraction;
  return a.value < b.value ? -1 : Number(a.value > b.value);
}

/** A total order in which text among numbers or times, such as `unknown`, is never the highest value. */
export function compareCandidates(a: SortKey, b: SortKey): number {
  if (a.kind === b.kind) return compareKeys(a, b);
  return a.kind === 'text' ? -1 : 1;
}

/** Orders the values of the incremental field. */
export class SortOrder {
  readonly #parseTime: (text: string) => TimeKey | undefined;
  readonly #parseDayFirst = createTimeParser('dmy');
  /** Whether a number in this field may be a Unix time. Its magnitude alone does not distinguish it from an id. */
  readonly #isTimeField: boolean;

  constructor(
    readonly field: string,
    private readonly dateOrder: DateOrder | undefined,
  ) {
    this.#parseTime = createTimeParser(dateOrder);
    this.#isTimeField = TIME_FIELD_NAME.test(field.replace(/(?<=[a-z])(?=[A-Z])/g, '_'));
  }

  /** Throws for a date whose day and month cannot be told apart. */
  getKey(value: unknown): SortKey {
    if (isNumeric(value)) return { kind: 'number', value };
    const text = toText(value);
    // Without `dateOrder`, 25-03-05 may start with its year, and 1.2.33 may be a version.
    const date =
      this.dateOrder || text[1] === '/' || text[2] === '/' ? text.replace(TWO_DIGIT_YEAR, '$120$3') : text;
    if (!/\d{4}/.test(date)) return { kind: 'text', value: text };
    const time = this.#parseTime(date);
    if (time) return time;
    if (!this.dateOrder && this.#parseDayFirst(date) !== undefined)
      throw new GatewayError(
        'invalid_option',
        `The value "${text}" of incremental.field "${this.field}" is an ambiguous date; set dateOrder to dmy or mdy.`,
      );
    return { kind: 'text', value: text };
  }

  /** Whether `key` is a time more than `toleranceMs` after the present. */
  isFuture({ kind, value }: SortKey, toleranceMs = 0): boolean {
    if (kind === 'time') return value > Date.now() + toleranceMs;
    if (kind === 'text' || !this.#isTimeField) return false;
    return toEpochMilliseconds(Number(value)) > Date.now() + toleranceMs;
  }
}

/** Reads seconds up to the year 9999 and 13-digit milliseconds. NaN for any other number, such as 202503051200. */
function toEpochMilliseconds(value: number): number {
  if (value >= 1e12) return value < 1e13 ? value : NaN;
  const isCompactDate =
    value > 2e9 && /^20\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d(?:[0-5]\d)?$/.test(String(value));
  return isCompactDate ? NaN : value * 1000;
}

/** A time without a UTC offset is read as UTC. `Date.parse` is used because `Temporal` is slower on this per-row path. */
function createTimeParser(dateOrder: DateOrder | undefined): (text: string) => TimeKey | undefined {
  const toTimestamp = createConverter({ kind: 'timestamp' }, { dateOrder });
  const toDate = createConverter({ kind: 'date' }, { dateOrder });
  return (text) => {
    try {
      const iso = text.includes(':') ? (toTimestamp(text) as string) : `${toDate(text) as string}T00:00`;
      const value = Date.parse(iso.endsWith('Z') || /[+-]\d\d:\d\d$/.test(iso) ? iso : `${iso}Z`);
      const digits = /\.\d{3}(\d+)/.exec(iso)?.[1];
      return { kind: 'time', value, fraction: digits ? Number(`0.${digits}`) : 0 };
    } catch {
      return undefined;
    }
  };
}
