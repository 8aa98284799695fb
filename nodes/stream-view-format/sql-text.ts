// SQL text and parameters, as every engine and protocol needs them.
import { GatewayError } from '../lib/errors';
import { getOwn, isRecord } from '../lib/json/objects';
import { parseJson } from '../lib/json/parse';

export const MAX_SQL_LENGTH = 100_000;

export function quoteLiteral(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/**
 * Returns the value for each of `names`, the statement's parameters. `paramsJson` is the JSON text of an
 * array, for parameters named by position, or of an object.
 */
export function resolveParameters(paramsJson: string, names: readonly string[]): Map<string, unknown> {
  const params = parseJson(paramsJson) ?? [];
  if (!Array.isArray(params) && !isRecord(params))
    throw new GatewayError(
      'invalid_parameters',
      '"params" must be an array, for ? and $1, or an object, for $name.',
    );
  const count = names.reduce((max, name) => Math.max(max, Number(name) || 0), new Set(names).size);
  if (Array.isArray(params) && params.length > count)
    throw new GatewayError(
      'invalid_parameters',
      `The statement has ${count} parameters, but "params" has ${params.length} values.`,
    );
  return new Map(
    names.map((name) => {
      const value: unknown = Array.isArray(params) ? params[Number(name) - 1] : getOwn(params, name);
      if (value === undefined)
        throw new GatewayError('invalid_parameters', `"params" has no value for $${name}.`);
      return [name, value];
    }),
  );
}
