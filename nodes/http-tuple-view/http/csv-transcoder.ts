import { lazy } from '../../lib/lazy';
import { MEGABYTE } from '../../lib/limits';

const LF = 0x0a;
const CR = 0x0d;
const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const LOWER_CASE_N = 0x6e;
/** Brackets and braces differ only in this bit. */
const BRACE_BIT = 0x20;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** How a cell is written. A greater value takes precedence. */
const PLAIN: number = 0;
const QUOTED = 1;
const UNSUPPORTED = 2;

/** The bytes that end the fast scan of a string. */
const STRING_STOPS = createByteSet('"\\,;');
/** The first bytes of text that a spreadsheet may run as a formula. Tab and CR are escaped in JSON. */
const FORMULA_STARTS = createByteSet('=+-@');

/** Reused by every call: allocating buffers for each chunk would cause full garbage collections of a large heap. */
const getScratch = lazy(() => Buffer.allocUnsafeSlow(MEGABYTE));
/** Words are compared and copied 4 bytes at a time, which can go this far past the end. */
const PADDING_BYTES = 8;

/** One attribute, and its cell in the tuple being converted. */
interface Cell {
  /** `"name":` in UTF-8. */
  key: DataView;
  keyLength: number;
  start: number;
  end: number;
  style: number;
}

/**
 * Converts tuples from compact JSON to CSV by copying bytes, which is several times faster than parsing them. A tuple
 * goes to `formatLine` instead if its attributes are not in the order of `attributeNames`, or if a selected string has
 * an escape sequence or starts like a formula.
 */
export class CsvTranscoder {
  readonly #cells: Cell[];
  readonly #columnCells: Cell[];

  /** Every element of `columns` must be in `attributeNames`. */
  constructor(
    attributeNames: readonly string[],
    columns: readonly string[],
    private readonly formatLine: (json: string) => string,
  ) {
    const cells = new Map(attributeNames.map((name) => [name, createCell(name)]));
    this.#cells = [...cells.values()];
    this.#columnCells = columns.map((name) => cells.get(name) as Cell);
  }

  transcode(jsonTuples: readonly string[]): string {
    const text = `${jsonTuples.join('\n')}\n`;
    // The input comes first, then the output. Quoting at most doubles a value; a line adds commas, `""` and CRLF.
    const inputBytes = Buffer.byteLength(text);
    const totalBytes = 3 * inputBytes + jsonTuples.length * (this.#columnCells.length + 4) + PADDING_BYTES;
    const bytes = totalBytes <= MEGABYTE ? getScratch() : Buffer.allocUnsafeSlow(totalBytes);
    const words = new DataView(bytes.buffer);
    bytes.write(text);
    let inputOffset = 0;
    let outputOffset = inputBytes;
    for (const json of jsonTuples) {
      const lineEnd = scanTuple(bytes, words, inputOffset, this.#cells);
      const written = lineEnd === -1 ? -1 : writeLine(bytes, words, outputOffset, this.#columnCells);
      outputOffset =
        written === -1 ? outputOffset + bytes.write(this.formatLine(json), outputOffset) : written;
      inputOffset = (lineEnd === -1 ? bytes.indexOf(LF, inputOffset) : lineEnd) + 1;
    }
    return bytes.toString('utf8', inputBytes, outputOffset);
  }
}

function createCell(name: string): Cell {
  const key = new TextEncoder().encode(`${JSON.stringify(name)}:`);
  return { key: new DataView(key.buffer), keyLength: key.length, start: 0, end: 0, style: PLAIN };
}

/** Locates the cells of the tuple at `offset`. Returns the offset after the tuple, or -1. */
function scanTuple(bytes: Buffer, words: DataView, offset: number, cells: Cell[]): number {
  if (bytes[offset] !== OPEN_BRACE) return -1;
  // `offset` is at the brace or comma before the next key.
  for (const cell of cells) {
    cell.style = PLAIN;
    if (isKeyAt(words, offset + 1, cell)) offset = scanValue(bytes, offset + 1 + cell.keyLength, cell);
    else cell.start = cell.end = 0;
  }
  return bytes[offset] === CLOSE_BRACE ? offset + 1 : -1;
}

function isKeyAt(words: DataView, offset: number, { key, keyLength }: Cell): boolean {
  let index = 0;
  for (; index + 4 <= keyLength; index += 4) {
    if (key.getInt32(index, true) !== words.getInt32(offset + index, true)) return false;
  }
  for (; index < keyLength; index++) if (key.getUint8(index) !== words.getUint8(offset + index)) return false;
  return true;
}

/** Returns the offset after the value at `start`. */
function scanValue(bytes: Buffer, start: number, cell: Cell): number {
  const firstByte = bytes[start] as number;
  if (firstByte === QUOTE) return scanString(bytes, start + 1, cell);
  if ((firstByte | BRACE_BIT) === OPEN_BRACE) return scanContainer(bytes, start, cell);
  let offset = start + 1;
  for (let byte = bytes[offset]; byte !== COMMA && byte !== CLOSE_BRACE; byte = bytes[offset]) offset++;
  cell.start = start;
  cell.end = firstByte === LOWER_CASE_N ? start : offset;
  return offset;
}

function scanString(bytes: Buffer, start: number, cell: Cell): number {
  if (FORMULA_STARTS[bytes[start] as number]) cell.style = UNSUPPORTED;
  let offset = start;
  for (; ; offset++) {
    const byte = bytes[offset] as number;
    if (STRING_STOPS[byte] === 0) continue;
    if (byte === QUOTE) break;
    if (byte === BACKSLASH) offset++;
    cell.style = Math.max(cell.style, byte === BACKSLASH ? UNSUPPORTED : QUOTED);
  }
  cell.start = start;
  cell.end = offset;
  return offset + 1;
}

/** The cell of an array or object is its JSON text. */
function scanContainer(bytes: Buffer, start: number, cell: Cell): number {
  let offset = start + 1;
  for (let depth = 1, isInString = false; depth > 0; offset++) {
    const byte = bytes[offset] as number;
    if (byte === QUOTE || byte === COMMA) cell.style = QUOTED;
    if (byte === QUOTE) isInString = !isInString;
    else if (byte === BACKSLASH) offset++;
    else if (!isInString && (byte | BRACE_BIT) === OPEN_BRACE) depth++;
    else if (!isInString && (byte | BRACE_BIT) === CLOSE_BRACE) depth--;
  }
  cell.start = start;
  cell.end = offset;
  return offset;
}

/** Writes the scanned cells at `lineStart`. Returns the offset after the line, or -1. */
function writeLine(bytes: Buffer, words: DataView, lineStart: number, cells: Cell[]): number {
  let offset = lineStart;
  for (const { start, end, style } of cells) {
    if (style === UNSUPPORTED) return -1;
    if (style === PLAIN) {
      for (let index = 0; index < end - start; index += 4) {
        words.setInt32(offset + index, words.getInt32(start + index, true), true);
      }
      offset += end - start;
    } else {
      bytes[offset++] = QUOTE;
      for (let source = start; source < end; source++) {
        if ((bytes[offset++] = bytes[source] as number) === QUOTE) bytes[offset++] = QUOTE;
      }
      bytes[offset++] = QUOTE;
    }
    bytes[offset++] = COMMA;
  }
  // `formatLine` quotes a lone empty cell.
  if (offset - lineStart <= 1) return -1;
  bytes[offset - 1] = CR;
  bytes[offset] = LF;
  return offset + 1;
}

function createByteSet(characters: string): Uint8Array {
  const set = new Uint8Array(256);
  for (const byte of Buffer.from(characters)) set[byte] = 1;
  return set;
}
