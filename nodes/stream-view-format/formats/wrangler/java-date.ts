/** Dates in the patterns of Java's `SimpleDateFormat`, with English names. */
import { createConverter } from '../../../lib/schema/convert';

const MONTHS = 'January February March April May June July August September October November December'.split(
  ' ',
);
const DAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');
const LETTERS = 'yMdHhmsSaEzZX';
const ISO = /^(\d{4})-(\d\d)-(\d\d)(?:T(\d\d):(\d\d):(\d\d)(?:\.(\d+))?(.*))?$/;

const toTimestamp = createConverter({ kind: 'timestamp' });

type Part = { literal: string } | { letter: string; count: number };

function parsePattern(pattern: string): Part[] {
  return Array.from(
    pattern.matchAll(/''|'((?:[^']|'')*)'|([A-Za-z])\2*|[^]/g),
    ([found, quoted, letter]): Part => {
      if (letter === undefined) return { literal: (quoted ?? found).replaceAll("''", "'") };
      if (!LETTERS.includes(letter))
        throw new Error(
          `A date pattern has no letter ${letter}; use ${LETTERS}, and put other letters in quotes.`,
        );
      return { letter, count: found.length };
    },
  );
}

function isNumeric(part: Part | undefined): boolean {
  return (
    part !== undefined &&
    'letter' in part &&
    ('ydHhmsS'.includes(part.letter) || (part.letter === 'M' && part.count < 3))
  );
}

function toPartRegex(part: Part, next: Part | undefined): string {
  if ('literal' in part) return part.literal === ' ' ? ' +' : RegExp.escape(part.literal);
  if ('zZX'.includes(part.letter)) return String.raw`(Z|UTC|(?:GMT)?[+-]\d\d(?::?\d\d)?|GMT)`;
  if (!isNumeric(part)) return part.letter === 'a' ? '([AP]M)' : '([A-Z]{3,9})';
  // Adjacent numeric fields are delimited by their pattern lengths.
  return isNumeric(next) ? String.raw`(\d{${part.count}})` : String.raw`(\d{1,9})`;
}

/** The parser returns ISO 8601 text, in UTC unless the input has an offset. A date that does not exist is an error. */
export function createDateParser(pattern: string): (text: string) => string {
  const parts = parsePattern(pattern);
  const fields = parts.filter((part) => 'letter' in part);
  const regex = new RegExp(
    `^${parts.map((part, index) => toPartRegex(part, parts[index + 1])).join('')}$`,
    'i',
  );
  const hasShortYear = fields.some(({ letter, count }) => letter === 'y' && count <= 2);
  return (text) => {
    const match = regex.exec(text.trim());
    const found = Object.fromEntries(fields.map(({ letter }, index) => [letter, match?.[index + 1]]));
    const { y = '1970', M = '1', d = '1', H, h, m = '0', s = '0', S, a } = found;
    if (!match || (y.length !== 4 && !(hasShortYear && y.length === 2)) || Number(h) > 12)
      throw new Error(`"${text}" is not a date in the form ${pattern}.`);
    const year = y.length === 2 ? Number(y) + (Number(y) < 69 ? 2000 : 1900) : y;
    const month = Number(M) || MONTHS.findIndex((name) => name.toLowerCase().startsWith(M.toLowerCase())) + 1;
    const hour = H ?? (Number(h ?? 0) % 12) + (a?.toUpperCase() === 'PM' ? 12 : 0);
    const zone = (found.z ?? found.Z ?? found.X ?? 'Z').replace(/^GMT(?=.)/i, '');
    const time = `${hour}:${m.padStart(2, '0')}:${s.padStart(2, '0')}${S ? `.${S}` : ''}`;
    return toTimestamp(`${year}-${month}-${d}T${time}${zone}`) as string;
  };
}

/** The formatter keeps the timestamp's own offset. */
export function createDateFormatter(pattern: string): (timestamp: string) => string {
  const parts = parsePattern(pattern);
  return (timestamp) => {
    const match = ISO.exec(timestamp) ?? ISO.exec(toTimestamp(timestamp) as string) ?? [];
    const [, y = '', M = '', d = '', H = '0', m = '0', s = '0', S = '', zone] = match;
    const offset = !zone || zone === 'Z' ? '+00:00' : zone;
    const formatField = (letter: string, count: number): string => {
      const abbreviate = (name = ''): string => (count < 4 ? name.slice(0, 3) : name);
      if (letter === 'y' && count === 2) return y.slice(2);
      if (letter === 'M' && count > 2) return abbreviate(MONTHS[Number(M) - 1]);
      if (letter === 'E') return abbreviate(DAYS[new Date(`${y}-${M}-${d}`).getUTCDay()]);
      if (letter === 'S') return S.padEnd(count, '0').slice(0, count);
      if (letter === 'a') return Number(H) < 12 ? 'AM' : 'PM';
      if (letter === 'z') return offset === '+00:00' ? 'UTC' : `GMT${offset}`;
      if (letter === 'X' && offset === '+00:00') return 'Z';
      if (letter === 'X' && count > 2) return offset;
      if (letter === 'X' || letter === 'Z')
        return offset.replace(letter === 'X' && count === 1 ? /:00|:/ : ':', '');
      const numbers: Record<string, unknown> = { y, M, d, H, m, s, h: Number(H) % 12 || 12 };
      return String(Number(numbers[letter])).padStart(count, '0');
    };
    return parts
      .map((part) => ('literal' in part ? part.literal : formatField(part.letter, part.count)))
      .join('');
  };
}
