import { type Fields, isRecord, setOwn } from '../../../lib/json/objects';
import { parseJson, type ParseOptions } from '../../../lib/json/parse';
import { getPropertyPath } from '../../../lib/json/property-path';
import { containsKind } from '../../../lib/schema/types';
import type { Field } from '../plugin';
import type { BuiltInFormat } from './format';

export const json: BuiltInFormat = {
  name: 'json',
  description: 'A JSON object an event, or an array of them. Keys fill the columns of the same name.',
  schema: 'body json',

  create(_settings, schema) {
    const options = { trailingZeros: schema.some(({ type }) => containsKind(type, 'decimal')) };
    if (isWholeDocument(schema)) return { parse: (event) => ({ body: parseLeniently(event.text, options) }) };

    // A column named `position.lat` reads a nested object, and `tags.0` an array.
    const nestedColumns = schema
      .filter(({ name }) => name.includes('.'))
      .map(({ name }) => ({ name, path: name.split('.') }));
    const toRecord = (value: unknown): Fields => {
      if (!isRecord(value)) throw new Error('The event is JSON, but not an object or an array of objects.');
      for (const { name, path } of nestedColumns)
        if (!Object.hasOwn(value, name)) setOwn(value, name, getPropertyPath(value, path));
      return value;
    };
    return {
      parse(event) {
        const value = parseLeniently(event.text, options);
        return Array.isArray(value) ? value.map(toRecord) : toRecord(value);
      },
    };
  },
};

/** Python writes NaN and Infinity bare. They are quoted here, and the float converter accepts that. */
function parseLeniently(text: string, options: ParseOptions): unknown {
  try {
    return parseJson(text, options);
  } catch (error) {
    const quoted = text.replace(/"(?:[^"\\]|\\.)*"?|(NaN|-?Infinity)/g, (found, bare) =>
      bare ? `"${bare}"` : found,
    );
    if (quoted === text) throw error;
    return parseJson(quoted, options);
  }
}

function isWholeDocument(schema: readonly Field[]): boolean {
  return schema.length === 1 && schema[0]?.name === 'body' && schema[0].type.kind === 'json';
}
