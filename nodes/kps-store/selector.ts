import { GatewayError } from '../lib/errors';

/** A literal key part, or the path of a message property. */
export type KeyPart = { value: string } | { path: string };

/** `${kps.alias[part]….property…}`, or with no alias, `${msg.path}`. */
export type Selector = { alias: string; parts: KeyPart[]; properties: string[] } | { path: string };

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const PATH = String.raw`[A-Za-z_$][\w$-]*(?:\.[\w$-]+|\[(?:\d+|${QUOTED})\])*`;
const START = /\$\{\s*(?=kps[.[]|msg[.[])/g;
const ALIAS = /kps\.([A-Za-z_]+)/y;
const PART = new RegExp(String.raw`\[\s*(?:(${QUOTED})|(-?\d+)|(${PATH}))\s*\]`, 'y');
const PROPERTY = new RegExp(String.raw`\.(\w+)|\[(\d+)\]|\[(${QUOTED})\]`, 'y');
const MESSAGE_PATH = new RegExp(PATH, 'y');
const END = /\s*\}/y;

/** Splits a template into its text and its selectors. Any other `${…}` is text. */
export function parseTemplate(template: string): (string | Selector)[] {
  const segments: (string | Selector)[] = [];
  let offset = 0;
  const consume = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = offset;
    const match = pattern.exec(template);
    if (match) offset = pattern.lastIndex;
    return match;
  };
  const consumeAll = <T>(pattern: RegExp, read: (match: RegExpExecArray) => T): T[] => {
    const items: T[] = [];
    for (let match = consume(pattern); match; match = consume(pattern)) items.push(read(match));
    return items;
  };
  const parseSelector = (): Selector | undefined => {
    if (template.startsWith('msg', offset)) return { path: toMessagePath(consume(MESSAGE_PATH)?.[0] ?? '') };
    const alias = consume(ALIAS)?.[1];
    const parts = consumeAll(PART, ([, quoted, digits, path = '']): KeyPart => {
      const value = quoted === undefined ? digits : unquote(quoted);
      return value === undefined ? { path: toMessagePath(path) } : { value };
    });
    const properties = consumeAll(
      PROPERTY,
      ([, name, index, quoted = '']) => name ?? index ?? unquote(quoted),
    );
    return alias !== undefined && parts.length > 0 ? { alias, parts, properties } : undefined;
  };

  for (;;) {
    const textOffset = offset;
    const start = consume(START);
    segments.push(template.slice(textOffset, start?.index));
    if (!start) return segments.filter((segment) => segment !== '');
    const parsed = parseSelector();
    if (!parsed || !consume(END)) {
      throw new GatewayError(
        'invalid_selector',
        `The selector at character ${start.index + 1} is not like \${kps.alias[msg.path].property}.`,
      );
    }
    segments.push(parsed);
  }
}

function unquote(quoted: string): string {
  return quoted.slice(1, -1).replace(/\\(.)/g, '$1');
}

function toMessagePath(path: string): string {
  return path.replace(/^msg(?:\.|(?=\[))/, '');
}
