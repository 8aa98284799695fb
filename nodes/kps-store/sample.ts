import { GatewayError } from '../lib/errors';
import { isRecord } from '../lib/json/objects';
import { parseJson } from '../lib/json/parse';
import { inferFields } from '../lib/schema/infer';
import { type Type, formatType } from '../lib/schema/types';
import { isPropertyName, toJavaTypeName } from './definition';

export interface InferredProperties {
  /** With short type names. */
  properties: { name: string; type: string }[];
  /** Keys of the sample that are not valid property names. */
  skipped: string[];
}

/** Infers a Type from the JSON of an object or an array of objects. */
export function inferProperties(text: string): InferredProperties {
  const objects = [parseJson(text)].flat();
  if (!objects.every(isRecord))
    throw new GatewayError('invalid_input', 'The sample must be an object, or an array of objects.');
  const fields = inferFields(objects);
  return {
    properties: fields
      .filter(({ name }) => isPropertyName(name))
      .map(({ name, type }) => ({
        name,
        type: toJavaTypeName(formatType(toStorableType(type))).replace(/java\.\w+\./g, ''),
      })),
    skipped: fields.map(({ name }) => name).filter((name) => !isPropertyName(name)),
  };
}

function toStorableType(type: Type): Type {
  if (type.kind === 'array') return { kind: 'array', items: toStorableType(type.items) };
  if (type.kind === 'date') return { kind: 'string' };
  return type.kind === 'record' ? { kind: 'json' } : type;
}
