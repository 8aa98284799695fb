/** Expands a grok pattern to one regular expression and a list of captures. */
import { isRecord } from '../../../lib/json/objects';
import { parseMessageJson } from '../../../lib/json/parse';
import { lazy } from '../../../lib/lazy';
import { MAX_DEPTH } from '../../../lib/limits';
import type { Type } from '../plugin';
import { createFormatError } from '../settings';
import { STANDARD_PATTERNS } from './patterns';

export interface Capture {
  /** The group's name in the expression. It is unique, so a field can be captured more than once. */
  group: string;
  /** `[source][ip]` is `['source', 'ip']`. */
  path: string[];
  type: Type;
}

const MAX_EXPANDED_LENGTH = 50_000;
const TOKEN =
  /\\([kg])<([^>]+)>|\\.|%\{(?=[A-Za-z_])(\w+)(?::([^:}]+))?(?::(\w+))?\}|\(\?(?:<(?![=!])([^>]+)>|'([^']+)')/gs;
const CAPTURE_TYPES = new Map<string, Type>([
  ['string', { kind: 'string' }],
  ['int', { kind: 'integer', bits: 64 }],
  ['long', { kind: 'integer', bits: 64 }],
  ['float', { kind: 'float', bits: 64 }],
  ['double', { kind: 'float', bits: 64 }],
  ['boolean', { kind: 'boolean' }],
  ['timestamp', { kind: 'timestamp' }],
]);

const getStandardPatterns = lazy(() => parseDefinitions(STANDARD_PATTERNS));

/** Reads `NAME regex` lines, or a JSON object of name to regex. */
function parseDefinitions(text: string): Map<string, string> {
  const json = text.trimStart().startsWith('{') ? parseMessageJson(text) : undefined;
  if (isRecord(json)) return new Map(Object.entries(json).map(([name, regex]) => [name, String(regex)]));
  const lines = text.split(/\r?\n/).filter((line) => !/^\s*(?:#|$)/.test(line));
  return new Map(
    lines.map((line) => {
      const [, name, regex] = /^\s*(\w+)\s+(\S.*)$/.exec(line) ?? [];
      if (!name || !regex)
        throw createFormatError(`Write each line of patterns as NAME regex, not "${line}".`);
      return [name, regex];
    }),
  );
}

export function expandGrok(pattern: string, definitions = ''): { source: string; captures: Capture[] } {
  const customPatterns = parseDefinitions(definitions);
  const captures: Capture[] = [];
  let length = 0;

  const openGroup = (field: string, typeName = 'string'): string => {
    const type = CAPTURE_TYPES.get(typeName.toLowerCase());
    if (!type)
      throw createFormatError(
        `The field ${field} has the type "${typeName}"; use ${[...CAPTURE_TYPES.keys()].join(', ')}.`,
      );
    const path = /^(?:\[[^[\]]+\])+$/.test(field) ? field.slice(1, -1).split('][') : [field];
    if (path.length > MAX_DEPTH)
      throw createFormatError(`A field is nested more than ${MAX_DEPTH} levels deep.`);
    const group = `g${captures.length}`;
    captures.push({ group, path, type });
    return `(?<${group}>`;
  };

  const expand = (text: string, ancestors: string[]): string => {
    length += text.length;
    if (length > MAX_EXPANDED_LENGTH || ancestors.length > MAX_DEPTH)
      throw createFormatError(
        'The pattern is longer than 50,000 characters, or deeper than 64 levels, after expansion.',
      );
    return text.replace(TOKEN, (token, ...parts: (string | undefined)[]) => {
      const [reference, target, name, field, type, angled, quoted] = parts;
      const inline = angled ?? quoted;
      if (inline !== undefined) return openGroup(inline);
      if (reference)
        return `\\${reference}<${captures.findLast(({ path }) => path.join() === target)?.group ?? target}>`;
      if (name === undefined) return token;
      const definition = customPatterns.get(name) ?? getStandardPatterns().get(name);
      if (definition === undefined)
        throw createFormatError(`There is no grok pattern ${name}; define it in the setting patterns.`);
      if (ancestors.includes(name)) throw createFormatError(`The grok pattern ${name} contains itself.`);
      return `${field === undefined ? '(?:' : openGroup(field, type)}${expand(definition, [...ancestors, name])})`;
    });
  };

  return { source: expand(pattern, []), captures };
}

/** Returns literals that every match contains. Checking them first avoids backtracking on input that cannot match. */
export function findRequiredLiterals(pattern: string): string[] {
  const literals = pattern.replace(/^\^|\$$/g, '').split(/%\{[^}]*\}/);
  if (literals.some((literal) => /[([|]/.test(literal.replace(/\\./g, '')) || literal.endsWith('\\')))
    return [];
  return literals.filter((literal) => /^[\w ,:;="/-]+$/.test(literal) && literal.trim() !== '');
}
