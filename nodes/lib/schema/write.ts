import { type Fields, getOwn } from '../json/objects';
import { writeJson } from '../json/write';
import { containsKind, type Field, type Type } from './types';

/** Serializes the result of a type's converter as JSON. Integers and decimals are bare digits. */
export type Writer = (value: unknown) => string;

export function createWriter(type: Type): Writer {
  const write = createNonNullWriter(type);
  return (value) => (value === null || value === undefined ? 'null' : write(value));
}

/** Writes fields in schema order, and omits those that the row lacks. */
export function createRowWriter(fields: readonly Field[]): (row: Fields) => string {
  const columns = fields.map(({ name, type }) => ({
    name,
    inherited: name in Object.prototype,
    first: `{${JSON.stringify(name)}:`,
    later: `,${JSON.stringify(name)}:`,
    write: createWriter(type),
  }));
  return (row) => {
    let text = '';
    for (const { name, inherited, first, later, write } of columns) {
      const value = inherited ? getOwn(row, name) : row[name];
      if (value !== undefined) text += (text === '' ? first : later) + write(value);
    }
    return text === '' ? '{}' : `${text}}`;
  };
}

function createNonNullWriter(type: Type): Writer {
  switch (type.kind) {
    case 'boolean':
    case 'decimal':
      return String;
    // `String` would leave each new number's digits in V8's old generation.
    case 'integer':
      return (value) => (typeof value === 'number' ? JSON.stringify(value) : String(value));
    case 'string':
    case 'date':
    case 'time':
    case 'timestamp':
      return (value) => JSON.stringify(value);
    case 'array': {
      const writeItem = createWriter(type.items);
      return (value) => `[${(value as unknown[]).map(writeItem).join(',')}]`;
    }
    case 'map': {
      const writeValue = createWriter(type.values);
      const writeEntry = ([key, value]: [string, unknown]): string =>
        `${JSON.stringify(key)}:${writeValue(value)}`;
      return (value) =>
        `{${Object.entries(value as Fields)
          .map(writeEntry)
          .join(',')}}`;
    }
    case 'record':
      return createRowWriter(type.fields) as Writer;
    case 'union':
      return createUnionWriter(type);
    default:
      return writeJson;
  }
}

/** A string of digits is written as a number, unless the union also has a string or json option. */
function createUnionWriter(type: Type): Writer {
  if (containsKind(type, 'string') || containsKind(type, 'json')) return writeJson;
  return (value) => (typeof value === 'string' && /^-?\d+(?:\.\d+)?$/.test(value) ? value : writeJson(value));
}
