import type { Ajv, ErrorObject, SchemaObject } from 'ajv';
import { lazy } from '../lazy';

/** Ajv options that skip the meta-schema and the code optimizer, which dominate the first compilation. */
export const FAST_COMPILE_OPTIONS = { meta: false, validateSchema: false, code: { optimize: false } };

const getAjv = lazy((): Ajv => {
  const library = require('ajv') as typeof import('ajv');
  return new library.Ajv({ ...FAST_COMPILE_OPTIONS, allowUnionTypes: true, verbose: true });
});

/**
 * Returns its argument, typed as `T`, if it matches the schema. Otherwise throws the result of `createError`,
 * whose `reason` is a clause such as `property "views[0].name" must be string, not number`.
 */
export type Validator<T> = (document: unknown, createError: (reason: string) => Error) => T;

/** Creates a validator for a REST body or a stored document. `schema` is compiled on the first call. */
export function createValidator<T>(schema: SchemaObject): Validator<T> {
  const getValidate = lazy(() => getAjv().compile<T>(schema));
  return (document, createError) => {
    const validate = getValidate();
    if (validate(document)) return document;
    throw createError(formatViolation(validate.errors!.at(-1)!));
  };
}

/** Converts the JSON Pointer `/views/0/name` to the property path `views[0].name`. */
export function toPropertyPath(pointer: string): string {
  return pointer
    .replace(/\/(\d+)(?=\/|$)/g, '[$1]')
    .replace(/^\//, '')
    .replaceAll('/', '.');
}

/** Names the type of an invalid value but not the value, which may be large or secret. */
function formatViolation({ instancePath, keyword, params, message, data }: ErrorObject): string {
  const formatProperty = (pointer: string): string => `property "${toPropertyPath(pointer)}"`;
  const subject = instancePath === '' ? 'the document' : formatProperty(instancePath);
  switch (keyword) {
    case 'required':
      return `${formatProperty(`${instancePath}/${params.missingProperty}`)} is required`;
    case 'additionalProperties':
      return `${formatProperty(`${instancePath}/${params.additionalProperty}`)} is unknown`;
    case 'enum':
      return `${subject} must be one of ${params.allowedValues.join(', ')}`;
    case 'type':
      return `${subject} ${message}, not ${data === null ? 'null' : Array.isArray(data) ? 'array' : typeof data}`;
    default:
      return `${subject} ${message}`;
  }
}
