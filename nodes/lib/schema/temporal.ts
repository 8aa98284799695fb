import { isDate } from '../json/objects';
import { TypeMismatchError } from './type-mismatch';
import type { Type } from './types';

/** How to read `01/02/2024`: day first or month first. */
export type DateOrder = 'dmy' | 'mdy';

export interface DateOptions {
  dateOrder?: DateOrder;
  /** The user's option for `dateOrder`, which the error for an ambiguous date names. */
  dateOrderOption?: string;
}

const MONTH_NAMES = 'january february march april may june july august september october november december';
const MONTHS = new Map(
  MONTH_NAMES.split(' ').flatMap((name, index): [string, number][] => [
    [name, index + 1],
    [name.slice(0, 3), index + 1],
  ]),
).set('sept', 9);

const DATE_LAYOUTS = [
  /^(?<y>\d{4})([-/.])(?<m>\d\d?)\2(?<d>\d\d?)(?!\d)/,
  /^(?<y>\d{4})(?<m>\d\d)(?<d>\d\d)/,
  /^(?<y>\d{4})年(?<m>\d\d?)月(?<d>\d\d?)日/,
  /^(?<d>\d\d?)\.(?<m>\d\d?)\.(?<y>\d{4})(?!\d)/,
  /^(?<first>\d\d?)([-/])(?<second>\d\d?)\2(?<y>\d{4})(?!\d)/,
  /^(?:[a-z]{3,9}, )?(?<d>\d\d?)[-/ ](?<name>[a-z]{3,9})[-/ ](?<y>\d{4})(?!\d)/i,
  /^(?:[a-z]{3,9}, )?(?<name>[a-z]{3,9})\.? (?<d>\d\d?),? (?<y>\d{4})(?!\d)/i,
];
const ZONE = String.raw`(?: ?(?<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?$`;
const FRACTION = String.raw`(?:[.,](?<fraction>\d{1,9}))?`;
const TIME_LAYOUTS = [
  new RegExp(String.raw`^(?<h>\d\d?):(?<m>\d\d)(?::(?<s>\d\d)${FRACTION})?(?: ?(?<half>[ap])m)?${ZONE}`, 'i'),
  new RegExp(String.raw`^(?<h>\d\d)(?<m>\d\d)(?<s>\d\d)${FRACTION}${ZONE}`, 'i'),
  /^(?<h>\d\d?)时(?<m>\d\d?)分(?<s>\d\d?)秒$/,
];
/** Already in the stored form, and on a day that every year has. */
const ISO_TIMESTAMP =
  /^\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,9})?(?:Z|[+-](?:0\d|1[0-4]):[0-5]\d)?$/;
const MAX_TEXT_LENGTH = 80;

/** Gives ISO 8601 text that keeps the value's fraction and its zone, or lack of one. */
export function createTemporalConverter(type: Type, options: DateOptions): (value: unknown) => string {
  return (value) => {
    if (type.kind === 'timestamp') {
      if (typeof value === 'string' && ISO_TIMESTAMP.test(value)) return value;
      if (isDate(value) && !Number.isNaN(value.getTime())) return value.toISOString();
    }
    const fail = (reason?: string): never => {
      throw new TypeMismatchError(value, type, reason);
    };
    if (typeof value !== 'string' || value.length > MAX_TEXT_LENGTH) return fail('write it as ISO 8601 text');
    if (type.kind === 'time') return parseTime(value.trim(), fail);
    const [date, rest] = parseDate(value.trim(), options, fail);
    if (type.kind === 'date') return rest === '' ? date : fail('something follows the date');
    if (rest === '') return fail('it has no time of day');
    return `${date}T${parseTime(rest.replace(/^(?:[T:]|,? +)/i, ''), fail)}`;
  };
}

type Fail = (reason?: string) => never;

function matchAny(layouts: RegExp[], text: string): RegExpExecArray | undefined {
  for (const layout of layouts) {
    const match = layout.exec(text);
    if (match) return match;
  }
  return undefined;
}

/** Returns the date and the text after it. */
function parseDate(
  text: string,
  { dateOrder: order, dateOrderOption }: DateOptions,
  fail: Fail,
): [string, string] {
  const match = matchAny(DATE_LAYOUTS, text);
  if (!match?.groups) return fail('write the date as 2024-03-09');
  const { y = '', m, d, name, first, second } = match.groups;
  let month = name === undefined ? Number(m) : (MONTHS.get(name.toLowerCase()) ?? 0);
  let day = Number(d);
  if (first !== undefined) {
    const [a, b] = [Number(first), Number(second)];
    if (order === undefined && a !== b && a <= 12 && b <= 12)
      fail(
        `either the day or the month could be first${dateOrderOption ? `; set ${dateOrderOption} to dmy or mdy` : ''}`,
      );
    [day, month] = order === 'dmy' || (order === undefined && a > 12) ? [a, b] : [b, a];
  }
  if (month < 1 || month > 12 || day < 1 || day > getDaysInMonth(Number(y), month))
    fail('there is no such date');
  return [`${y}-${padTwoDigits(month)}-${padTwoDigits(day)}`, text.slice(match[0].length)];
}

function getDaysInMonth(year: number, month: number): number {
  if (month !== 2) return [4, 6, 9, 11].includes(month) ? 30 : 31;
  return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 29 : 28;
}

function parseTime(text: string, fail: Fail): string {
  const groups = matchAny(TIME_LAYOUTS, text)?.groups;
  if (!groups) return fail('write the time as 14:05:00');
  const { h, m, s = '0', fraction, half, zone } = groups;
  let hour = Number(h);
  if (hour > (half ? 12 : 23) || Number(m) > 59 || Number(s) > 59) fail('there is no such time');
  if (half) hour = (hour % 12) + (half.toLowerCase() === 'p' ? 12 : 0);
  const time = `${padTwoDigits(hour)}:${padTwoDigits(Number(m))}:${padTwoDigits(Number(s))}${fraction ? `.${fraction}` : ''}`;
  return zone === undefined ? time : time + parseOffset(zone, fail);
}

function parseOffset(zone: string, fail: Fail): string {
  if (/^[a-z]/i.test(zone)) return 'Z';
  const minutes = zone.length > 3 ? zone.slice(-2) : '00';
  if (Number(zone.slice(1, 3)) > 18 || Number(minutes) > 59) fail('there is no such zone');
  return `${zone.slice(0, 3)}:${minutes}`;
}

function padTwoDigits(number: number): string {
  return number < 10 ? `0${number}` : String(number);
}
