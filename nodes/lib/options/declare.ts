import type { SchemaObject } from 'ajv';

/** One declaration gives an option's type, default and checks to both the runtime and its dialog. */
export interface Option<T> {
  schema: SchemaObject;
  required: boolean;
  /** Throws an error that names the remedy. It runs in the browser too, so it must be pure. */
  check?: ((value: never) => unknown) | undefined;
  /** The type of config node whose id the option holds. */
  configType?: string;
  fields?: Options;
  /** For a group: a key that is not in `fields` is an error, instead of being ignored. */
  rejectUnknownFields?: boolean;
  item?: Option<unknown>;
  /** Never set: a phantom property for the type parameter `T`. */
  value?: T;
}

export type Options = Record<string, Option<unknown>>;
export type Values<O extends Options> = { [K in keyof O]: O[K] extends Option<infer T> ? T : never };

interface Rules<T> {
  default?: unknown;
  required?: true;
  check?: (value: T) => unknown;
}

type Declared<T, R> = Option<R extends { default: unknown } | { required: true } ? T : T | undefined>;

function createOption<T, R>(
  schema: SchemaObject,
  rules: Rules<T> = {},
  extraProperties: Partial<Option<never>> = {},
): Declared<T, R> {
  const defaulted = rules.default === undefined ? schema : { ...schema, default: rules.default };
  return { schema: defaulted, required: rules.required === true, check: rules.check, ...extraProperties };
}

type Bounds = { minimum?: number; exclusiveMinimum?: number; maximum?: number };
type None = Record<never, never>;

function createNumericSchema(
  type: string,
  { minimum, exclusiveMinimum, maximum }: Bounds = {},
): SchemaObject {
  return { type, minimum, exclusiveMinimum, maximum };
}

export function text<const R extends Rules<string> = None>(rules?: R): Declared<string, R> {
  return createOption({ type: 'string' }, rules);
}

export function integer<const R extends Rules<number> & Bounds = None>(rules?: R): Declared<number, R> {
  return createOption(createNumericSchema('integer', rules), rules);
}

export function number<const R extends Rules<number> & Bounds = None>(rules?: R): Declared<number, R> {
  return createOption(createNumericSchema('number', rules), rules);
}

export function boolean(defaultValue = false): Option<boolean> {
  return createOption<boolean, { default: boolean }>({ type: 'boolean' }, { default: defaultValue });
}

export function choice<const T extends string, const R extends Rules<T> = None>(
  values: readonly T[],
  rules?: R,
): Declared<T, R> {
  return createOption({ type: 'string', enum: values }, rules);
}

/** An object of name to text, such as headers. It may arrive as JSON text. */
export function dictionary<const R extends Rules<Record<string, string>> = None>(
  rules?: R,
): Declared<Record<string, string>, R> {
  return createOption({ type: 'object', additionalProperties: { type: 'string' } }, rules);
}

/** A value of several possible shapes, such as a schema; only its `check` validates it. */
export function unknown<const R extends Rules<unknown> = None>(rules?: R): Declared<unknown, R> {
  return createOption({}, rules);
}

/** The id of a config node. */
export function reference<const R extends Rules<string> = None>(
  configType: string,
  rules?: R,
): Declared<string, R> {
  return createOption({ type: 'string' }, rules, { configType });
}

/** Blank items are dropped. */
export function list<T, const R extends Rules<NonNullable<T>[]> = None>(
  item: Option<T>,
  rules?: R,
): Declared<NonNullable<T>[], R> {
  return createOption({ type: 'array', items: item.schema }, rules, { item });
}

/** Nested options. A group whose fields are all blank is treated as omitted. */
export function group<
  F extends Options,
  const R extends Rules<Values<F>> & { rejectUnknownFields?: true } = None,
>(fields: F, rules?: R): Declared<Values<F>, R> {
  const entries = Object.entries(fields);
  const properties = Object.fromEntries(entries.map(([name, field]) => [name, field.schema]));
  const required = entries.filter(([, field]) => field.required).map(([name]) => name);
  return createOption({ type: 'object', properties, required }, rules, {
    fields,
    rejectUnknownFields: rules?.rejectUnknownFields === true,
  });
}
