import { GatewayError } from '../../lib/errors';
import { parseCommaList } from '../definition';
import { MAX_PAGE_ROWS } from '../limits';
import { type Condition, createCondition } from '../query/conditions';
import { parseOrder } from '../query/order';
import type { Query } from '../query/plan';
import type { RowType } from '../store/row-type';
import { isOrdered } from '../store/sort-key';

/** Never filters. The prefix `where.` makes a filter of a property with such a name. */
export const RESERVED_PARAMETERS = new Set(['filter', 'limit', 'cursor', 'access_token', '_']);
/** Filters if the Type has a property of that name. The prefix `$` always selects the option. */
const OPTION_PARAMETERS = ['sort', 'fields', 'format', 'escapeFormulas'] as const;
export type OptionParameter = (typeof OPTION_PARAMETERS)[number];

export interface ListParameters {
  query: Query;
  isFiltered: boolean;
  fields: string[] | undefined;
  isCsv: boolean;
  escapeFormulas: boolean;
}

export function parseListParameters(type: RowType, parameters: URLSearchParams): ListParameters {
  const options: Partial<Record<OptionParameter, string>> = {};
  const conditions: Condition[] = [];
  for (const parameter of new Set(parameters.keys())) {
    if (RESERVED_PARAMETERS.has(parameter)) continue;
    const texts = parameters.getAll(parameter);
    const option = OPTION_PARAMETERS.find(
      (name) => parameter === `$${name}` || (parameter === name && !type.hasProperty(name)),
    );
    if (option) options[option] = texts.join();
    else conditions.push(parseCondition(type, parameter, texts));
  }
  const sortNames = parseCommaList(options.sort);
  const fields = parseCommaList(options.fields);
  const text = parameters.get('filter') ?? '';
  return {
    query: { conditions, text, order: sortNames.length > 0 ? parseOrder(type, sortNames) : undefined },
    isFiltered: text !== '' || conditions.length > 0,
    fields: fields.length > 0 ? fields : undefined,
    isCsv: parseChoice('format', options.format, ['json', 'csv']) === 'csv',
    escapeFormulas: parseChoice('escapeFormulas', options.escapeFormulas, ['true', 'false']) !== 'false',
  };
}

/** `parameter` is `name` or `name[operator]`. */
function parseCondition(type: RowType, parameter: string, texts: string[]): Condition {
  const [, name = '', operator = 'eq'] = /^(?:where\.)?(.*?)(?:\[(\w*)\])?$/s.exec(parameter) ?? [];
  const propertyType = type.getPropertyType(name);
  const values = texts.map((text) => {
    if (!isOrdered(propertyType)) return type.parseJson(text);
    // In a query string, the unescaped `+` of a UTC offset arrives as a space.
    return propertyType.kind === 'timestamp' ? text.replace(/(?<=T[\d:.]+) (?=\d\d(?::?\d\d)?$)/, '+') : text;
  });
  return createCondition(type, name, operator, values);
}

function parseChoice(name: string, value: string | undefined, choices: string[]): string | undefined {
  if (value === undefined || choices.includes(value)) return value;
  throw new GatewayError(
    'invalid_query',
    `The parameter "${name}" must be ${choices.join(' or ')}, not "${value}".`,
  );
}

export function parsePageSize(text: string, name: string): number {
  const size = /^\d+$/.test(text) ? Number(text) : 0;
  if (size < 1 || size > MAX_PAGE_ROWS)
    throw new GatewayError('invalid_input', `The ${name} must be from 1 to ${MAX_PAGE_ROWS}, not "${text}".`);
  return size;
}
