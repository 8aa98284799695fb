import { type Fields, getOwn, isRecord, setOwn } from '../../../lib/json/objects';
import { type Capture, expandGrok, findRequiredLiterals } from '../grok/expand';
import { indexOfName } from '../names';
import type { Field, Settings } from '../plugin';
import { compileRegex } from '../../../lib/regex';
import { createFormatError } from '../settings';
import type { BuiltInFormat, PositionalParser } from './format';

const NAMED_GROUP = /\(\?<(g\d+)>/g;
const WHOLE_EVENT = '%{GREEDYDATA:body}';

export const GROK_SETTINGS = {
  pattern: 'A grok pattern, such as %{IP:client} %{NUMBER:bytes:int}.',
  patterns: 'Patterns of your own, one "NAME regex" a line.',
};

export const grok: BuiltInFormat = {
  name: 'grok',
  description: 'Any line of text, parsed by a grok pattern.',
  schema: 'body string',
  settings: GROK_SETTINGS,
  getDefaultColumns: (settings) => getGrokColumns(settings),
  create: (settings, schema) => createGrokParser(settings, schema),
};

/** Returns a column for each field of the pattern. */
export function getGrokColumns({ pattern = WHOLE_EVENT, patterns }: Settings): Field[] {
  const columns: Field[] = [];
  for (const { path, type } of expandGrok(pattern, patterns).captures) {
    let fields = columns;
    path.forEach((name, depth) => {
      const isLast = depth === path.length - 1;
      let field = fields.find((candidate) => candidate.name === name);
      if (!field) fields.push((field = { name, type: isLast ? type : { kind: 'record', fields: [] } }));
      if (isLast === (field.type.kind === 'record'))
        throw createFormatError(`The pattern uses ${name} both as a field and as a group of fields.`);
      if (field.type.kind === 'record') fields = field.type.fields;
    });
  }
  if (columns.length === 0)
    throw createFormatError('The pattern captures no field; name one, as in %{WORD:level}.');
  return columns;
}

export function createGrokParser(
  { pattern = WHOLE_EVENT, patterns }: Settings,
  schema: readonly Field[],
): PositionalParser {
  const { source, captures } = expandGrok(pattern, patterns);
  const regex = removeGroupNames(compileRegex(source, { flags: 'm' }), captures);
  const requiredLiterals = findRequiredLiterals(pattern);
  // Of two captures of one field the first wins, so it is written last.
  const targets = captures.flatMap((capture, index) => findTargets(capture, index + 1, schema)).reverse();
  if (targets.length === 0) {
    const fields = captures.map(({ path }) => path.join('.')).join(', ') || 'nothing';
    throw createFormatError(`The pattern fills no column of the schema: it captures ${fields}.`);
  }
  const template: unknown[] = schema.map(() => null);
  return {
    fieldNames: schema.map(({ name }) => name),
    parseValues({ text }) {
      const match = requiredLiterals.every((literal) => text.includes(literal)) ? regex.exec(text) : null;
      if (!match) throw new Error('The event does not match the pattern.');
      const values = template.slice();
      for (const { group, groupNumber, column, innerPath, isText } of targets) {
        const value = match.groups ? match.groups[group] : match[groupNumber];
        if (value === undefined || (value === '' && !isText)) continue;
        values[column] = innerPath.length === 0 ? value : setNested(values[column], innerPath, value);
      }
      return values;
    },
  };
}

/** Named groups make `exec` build a dictionary. They are removed unless the translator added or repeated groups. */
function removeGroupNames(regex: RegExp, captures: Capture[]): RegExp {
  const names = Array.from(regex.source.matchAll(NAMED_GROUP), ([, name]) => name);
  const isNumberable =
    regex.constructor === RegExp &&
    !regex.source.includes('\\k<') &&
    names.join() === captures.map(({ group }) => group).join();
  return isNumberable ? new RegExp(regex.source.replace(NAMED_GROUP, '('), regex.flags) : regex;
}

interface Target {
  group: string;
  groupNumber: number;
  /** The index in the schema. */
  column: number;
  /** The property path inside the column. */
  innerPath: string[];
  /** True if an empty capture is stored as an empty string, and not as null. */
  isText: boolean;
}

/** `[source][ip]` fills a column `source_ip`, or else `ip` inside a column `source`. */
function findTargets({ group, path }: Capture, groupNumber: number, schema: readonly Field[]): Target[] {
  const names = schema.map(({ name }) => name);
  const flat = schema[indexOfName(names, path.join('.'))];
  const column = flat ?? schema[indexOfName(names, path[0] ?? '')];
  if (!column) return [];
  return [
    {
      group,
      groupNumber,
      column: schema.indexOf(column),
      innerPath: flat ? [] : path.slice(1),
      isText: column.type.kind === 'string',
    },
  ];
}

function setNested(existing: unknown, [key, ...rest]: string[], value: string): unknown {
  if (key === undefined) return value;
  const record: Fields = isRecord(existing) ? existing : {};
  setOwn(record, key, setNested(getOwn(record, key), rest, value));
  return record;
}
