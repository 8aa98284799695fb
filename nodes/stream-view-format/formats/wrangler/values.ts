/** The directives that change a column's value. */
import { createConverter } from '../../../lib/schema/convert';
import { parseType } from '../../../lib/schema/parse';
import { Decimal } from '../decimal';
import { compileRegex } from '../../../lib/regex';
import { compileExpression } from './expression';
import { createDateFormatter } from './java-date';
import { unescapeText } from './recipe';
import { getCell, type Directive, createRewriteStep, toText } from './row';

const TYPES = ['int', 'short', 'long', 'float', 'double', 'decimal', 'boolean', 'string', 'bytes'];

function defineTextDirective(transform: (text: string) => string): Directive {
  return (args) => createRewriteStep(args.takeColumn(), transform);
}

export const VALUE_DIRECTIVES: Record<string, Directive> = {
  trim: defineTextDirective((text) => text.trim()),
  ltrim: defineTextDirective((text) => text.trimStart()),
  rtrim: defineTextDirective((text) => text.trimEnd()),
  lowercase: defineTextDirective((text) => text.toLowerCase()),
  uppercase: defineTextDirective((text) => text.toUpperCase()),
  titlecase: defineTextDirective((text) =>
    text.toLowerCase().replace(/(?<=^|\s)\p{L}/gu, (letter) => letter.toUpperCase()),
  ),
  'url-decode': defineTextDirective((text) => decodeURIComponent(text.replaceAll('+', ' '))),

  'format-date'(args) {
    return createRewriteStep(args.takeColumn(), createDateFormatter(args.takeText()));
  },

  'cut-character'(args) {
    const [source, target] = [args.takeColumn(), args.takeColumn()];
    args.skipOption('-c');
    const ranges = args.takeText().split(',').map(parseRange);
    return (row) => {
      const text = toText(getCell(row, source));
      const characters = Array.from(text ?? '');
      row.set(target, text && ranges.flatMap(([from, to]) => characters.slice(from - 1, to)).join(''));
    };
  },

  'find-and-replace'(args) {
    const column = args.takeColumn();
    return createRewriteStep(column, compileSubstitution(args.takeText()));
  },

  'fill-null-or-empty'(args) {
    const [column, value] = [args.takeColumn(), args.takeText()];
    return (row) => {
      if ((row.get(column) ?? '') === '') row.set(column, value);
    };
  },

  'set-type'(args) {
    const column = args.takeColumn();
    const type = parseType(args.takeChoice(TYPES));
    if (type.kind === 'string') return createRewriteStep(column, (text) => text);
    if (type.kind === 'bytes') return createRewriteStep(column, (text) => Buffer.from(text));
    const convert = createConverter(type);
    return createRewriteStep(column, (text) => {
      const value = text.trim() === '' ? null : convert(text);
      return typeof value === 'string' ? Decimal.from(value).toExact() : value;
    });
  },

  'set-column'(args) {
    const [column, compute] = [args.takeColumn(), compileExpression(args.takeExpression())];
    return (row) => void row.set(column, compute(row));
  },

  merge(args) {
    const [first, second, target] = [args.takeColumn(), args.takeColumn(), args.takeColumn()];
    const separator = unescapeText(args.takeText());
    return (row) => {
      const texts = [first, second]
        .map((column) => toText(getCell(row, column)))
        .filter((text) => text !== null);
      row.set(target, texts.length === 0 ? null : texts.join(separator));
    };
  },

  'mask-number'(args) {
    const [column, mask] = [args.takeColumn(), Array.from(args.takeText())];
    // Characters beyond the mask's length are removed, so that they are never exposed.
    return createRewriteStep(column, (text) =>
      Array.from(text)
        .slice(0, mask.length)
        .map((character, index) => (mask[index] === '#' ? character : mask[index]))
        .join(''),
    );
  },
};

/** `2`, `1-3`, `4-` or `-3`, as for `cut`. */
function parseRange(range: string): [number, number] {
  const [found, from, hyphen, to] = /^\s*(\d*)(-?)(\d*)\s*$/.exec(range) ?? [];
  const [first, last] = [Number(from || 1), hyphen ? Number(to || Infinity) : Number(from)];
  if (!found || !(first >= 1 && last >= first))
    throw new Error(`"${range}" is not a range from 1, such as 1-3.`);
  return [first, last];
}

/** `s/find/replace/flags`. In the replacement, `\1` and `$1` are a group and `&` is the whole match. */
function compileSubstitution(script: string): (text: string) => string {
  const [, , pattern, replacement = '', flags = ''] =
    /^s([^\w\s\\])((?:\\.|(?!\1)[^\\])+)\1((?:\\.|(?!\1)[^\\])*)\1([gi]*)$/s.exec(script) ?? [];
  if (pattern === undefined) throw new Error(`Write the replacement as s/find/replace/g, not ${script}.`);
  const regex = compileRegex(pattern, {
    global: flags.includes('g'),
    flags: flags.includes('i') ? 'i' : '',
    numbered: true,
  });
  const template = replacement.replace(
    /[\\$](\d)|\\(.)|[&$]/gs,
    (found, group?: string, escaped?: string) => {
      if (found === '&' || group === '0') return '$&';
      if (group !== undefined) return `$0${group}`;
      const literal =
        escaped === undefined || !'tnr'.includes(escaped) ? (escaped ?? found) : unescapeText(found);
      return literal === '$' ? '$$' : literal;
    },
  );
  return (text) => text.replace(regex, template);
}
