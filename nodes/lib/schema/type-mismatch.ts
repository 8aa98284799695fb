import { GatewayError } from '../errors';
import { writeJson } from '../json/write';
import { type Type, formatType } from './types';

const MAX_EXCERPT_LENGTH = 60;

/** A value that is invalid for its type. The message names the field, the value and the type. */
export class TypeMismatchError extends GatewayError {
  readonly #description: string;
  /** The path to the value, such as `tags[2]` or `position.lat`. */
  field = '';

  constructor(value: unknown, type: Type, reason?: string) {
    const description = `${formatExcerpt(value)} does not fit type ${formatType(type)}${reason ? `: ${reason}` : ''}.`;
    super('type_mismatch', `The value ${description}`);
    this.#description = description;
  }

  /** Prepends a field name or array index to `field`. */
  prependPath(segment: string | number): this {
    const rest = this.field === '' || this.field.startsWith('[') ? this.field : `.${this.field}`;
    this.field = (typeof segment === 'number' ? `[${segment}]` : segment) + rest;
    this.message = `Field "${this.field}": ${this.#description}`;
    return this;
  }
}

/** Prepends `segment` to the path of a `TypeMismatchError`. Returns any other error unchanged. */
export function addErrorPath(error: unknown, segment: string | number): unknown {
  return error instanceof TypeMismatchError ? error.prependPath(segment) : error;
}

function formatExcerpt(value: unknown): string {
  try {
    const text = writeJson(value);
    return text.length > MAX_EXCERPT_LENGTH ? `${text.slice(0, MAX_EXCERPT_LENGTH)}…` : text;
  } catch {
    return Object.prototype.toString.call(value);
  }
}
