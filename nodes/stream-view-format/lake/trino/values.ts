import { ExactNumber } from '../../../lib/json/exact-number';
import { parseJson, parseMessageJson } from '../../../lib/json/parse';
import type { Type } from '../../../lib/schema/types';
import type { TypeSignature } from './client';

type ValueConverter = (value: unknown) => unknown;

/**
 * Converts Trino's values to the form of the local engine's: for a message or, with `isExact`, for the JSON
 * writer. `viewType` is the type of the view's column of the same name; it distinguishes JSON from other text.
 */
export function createValueConverter(
  signature: TypeSignature,
  viewType: Type | undefined,
  isExact: boolean,
): ValueConverter {
  const convert = createNonNullConverter(signature, viewType, isExact) as ValueConverter;
  return (value) => (value === null ? null : convert(value));
}

function createNonNullConverter(
  signature: TypeSignature,
  viewType: Type | undefined,
  isExact: boolean,
): (value: never) => unknown {
  const typeArguments = signature.arguments.map(({ value }) => value);
  const toJsonValue = (text: string): unknown => (isExact ? parseJson(text) : parseMessageJson(text));
  const toDecimal = (value: string | ExactNumber): unknown =>
    isExact ? new ExactNumber(String(value)) : String(value);
  const toInteger = (value: number | string | ExactNumber): unknown =>
    Number.isSafeInteger(Number(value)) ? Number(value) : toDecimal(String(value));
  switch (signature.rawType) {
    case 'bigint':
      return toInteger;
    case 'decimal':
      return viewType?.kind === 'integer' && Number(typeArguments[1]) === 0 ? toInteger : toDecimal;
    case 'real':
    case 'double':
      return Number;
    case 'varbinary':
      return (text: string) => Buffer.from(text, 'base64');
    case 'json':
      return toJsonValue;
    case 'varchar':
      return viewType?.kind === 'json' || viewType?.kind === 'union'
        ? (text: string) => parseOrReturnText(toJsonValue, text)
        : String;
    case 'time':
    case 'time with time zone':
    case 'timestamp':
    case 'timestamp with time zone':
      return toIsoTime;
    case 'array': {
      const itemType = viewType?.kind === 'array' ? viewType.items : undefined;
      const convertItem = createValueConverter(typeArguments[0]!, itemType, isExact);
      return (items: unknown[]) => items.map(convertItem);
    }
    case 'map': {
      const convertKey = typeArguments[0]!.rawType.startsWith('time') ? toIsoTime : String;
      const valueType = viewType?.kind === 'map' ? viewType.values : undefined;
      const convertValue = createValueConverter(typeArguments[1]!, valueType, isExact);
      return (map: object) =>
        Object.fromEntries(Object.entries(map).map(([key, value]) => [convertKey(key), convertValue(value)]));
    }
    case 'row': {
      const fields = typeArguments.map(({ fieldName, typeSignature }, index) => {
        const fieldType = viewType?.kind === 'record' ? viewType.fields[index]?.type : undefined;
        return {
          name: fieldName?.name ?? `field${index}`,
          convert: createValueConverter(typeSignature, fieldType, isExact),
        };
      });
      return (values: unknown[]) =>
        Object.fromEntries(fields.map(({ name, convert }, index) => [name, convert(values[index])]));
    }
    default:
      return (value: unknown) => value;
  }
}

/** An expression that is not JSON can have the alias of a JSON column. */
function parseOrReturnText(parse: (text: string) => unknown, text: string): unknown {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** Converts `2026-01-02 03:04:05.500000 UTC` to `2026-01-02T03:04:05.5Z`. Another zone name goes in brackets. */
function toIsoTime(text: string): string {
  return text
    .replace(/(?<=\d) (?=\d)/, 'T')
    .replace(/\.(\d*?)0*(?!\d)/, (_match, fraction: string) => (fraction === '' ? '' : `.${fraction}`))
    .replace(/ UTC$| ?\+00:00$/, 'Z')
    .replace(/ (?=[+-])/, '')
    .replace(/ (.+)$/, '[$1]');
}
