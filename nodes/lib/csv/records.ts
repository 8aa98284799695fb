import { findClosingQuote, findOpeningQuote, skipSpaces } from './cells';

export interface Quoting {
  delimiter: string;
  /** If set, lines are joined only if the resulting record has this many cells. */
  cellCount?: number;
}

const SPACE = 32;
const QUOTE = 34;
const LF = 10;
const CR = 13;

/**
 * Finds the records of `text`, as pairs of start and end offsets in `spans`. A record ends at CR or LF unless
 * `quoting` puts that inside a well-formed quoted cell. Blank lines are omitted. Without `isLast`, the text after
 * `consumed` is an incomplete record; an unclosed quote is awaited for at most `maxRecordLength` characters.
 */
export function findRecords(
  text: string,
  isLast: boolean,
  quoting?: Quoting,
  maxRecordLength = Infinity,
): { spans: number[]; consumed: number } {
  const spans: number[] = [];
  const [findLineFeed, findCarriageReturn, findQuote] = [
    createCharacterFinder(text, '\n'),
    createCharacterFinder(text, '\r'),
    createCharacterFinder(text, '"'),
  ];
  const findLineEnd = (from: number): number => Math.min(findLineFeed(from), findCarriageReturn(from));
  // Text already scanned for an unmatched quote is not scanned again, which keeps the time linear.
  let unquotedUntil = 0;
  let start = 0;
  while (start < text.length) {
    let end = findLineEnd(start);
    if (quoting && end > unquotedUntil && findQuote(start) < end && mayEndInQuotes(text, end, quoting)) {
      const record = scanRecord(text, start, end, quoting);
      if (!isLast && record.end === text.length && record.end - start <= maxRecordLength) break;
      if (record.isWellFormed) end = record.end;
      else unquotedUntil = record.end;
    }
    if (end === text.length && !isLast) break;
    if (text.charCodeAt(start) > SPACE || !isBlank(text, start, end)) spans.push(start, end);
    start = end + (text.charCodeAt(end) === CR && text.charCodeAt(end + 1) === LF ? 2 : 1);
  }
  return { spans, consumed: Math.min(start, text.length) };
}

/** The result returns the next offset of `character`, or the text's length. `from` must never decrease. */
function createCharacterFinder(text: string, character: string): (from: number) => number {
  let next = -1;
  return (from) => {
    if (next < from) {
      next = text.indexOf(character, from);
      if (next === -1) next = text.length;
    }
    return next;
  };
}

function isBlank(text: string, start: number, end: number): boolean {
  for (let offset = start; offset < end; offset++)
    if (text[offset] !== ' ' && text[offset] !== '\t') return false;
  return true;
}

/** Returns false if the line's last quote follows ordinary text, since it then leaves no cell open. */
function mayEndInQuotes(text: string, lineEnd: number, { delimiter }: Quoting): boolean {
  let offset = lineEnd - 1;
  while (text.charCodeAt(offset) !== QUOTE) offset--;
  const before = text.charCodeAt(offset - 1);
  return !(before > QUOTE) || before === delimiter.charCodeAt(0);
}

/** Scans the record at `start`. If it is malformed, `end` is the offset at which that was detected. */
function scanRecord(
  text: string,
  start: number,
  firstLineEnd: number,
  { delimiter, cellCount: expectedCount }: Quoting,
): { end: number; isWellFormed: boolean } {
  const separator = delimiter.charCodeAt(0);
  const isCellEnd = (offset: number): boolean => {
    const code = text.charCodeAt(offset);
    return code === separator || code === LF || code === CR || offset >= text.length;
  };
  for (let offset = start, cellCount = 1; ; offset++, cellCount++) {
    const open = findOpeningQuote(text, offset, delimiter);
    if (open !== -1) {
      const close = findClosingQuote(text, open);
      if (close === -1) return { end: text.length, isWellFormed: false };
      offset = skipSpaces(text, close + 1, delimiter);
      if (!isCellEnd(offset) && close > firstLineEnd) return { end: close, isWellFormed: false };
    }
    while (!isCellEnd(offset)) offset++;
    if (text.charCodeAt(offset) !== separator)
      return {
        end: offset,
        isWellFormed: offset === firstLineEnd || expectedCount === undefined || cellCount === expectedCount,
      };
  }
}
