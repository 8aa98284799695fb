import { type Fields, isRecord } from '../json/objects';
import type { Option, Options } from '../options/declare';
import { isBlank, parseIfJson } from './validation';

/** Returns an editable copy of a node's options, with JSON strings parsed. */
export function toFormValues(options: Options, config: Fields): Fields {
  const entries = Object.entries(options).map(([name, option]) => [name, copyValue(option, config[name])]);
  return Object.fromEntries(entries);
}

function copyValue({ schema, fields, item }: Option<unknown>, raw: unknown): unknown {
  const value = schema.type === 'object' || item ? parseIfJson(raw) : raw;
  if (item && Array.isArray(value)) return value.map((element) => copyValue(item, element));
  return fields && isRecord(value) ? toFormValues(fields, value) : structuredClone(value);
}

/** Replaces blank values by their defaults, without converting or validating. */
export function withDefaults(options: Options, formValues: Fields): Fields {
  const entries = Object.entries(options).map(([name, { schema, fields }]) => {
    const value = isBlank(formValues[name]) ? schema.default : formValues[name];
    return [name, fields && isRecord(value) ? withDefaults(fields, value) : value];
  });
  return Object.fromEntries(entries);
}

export function getOption(options: Options, path: string): Option<unknown> {
  const [name = '', ...rest] = path.split('.');
  const option = options[name];
  if (!option) throw new Error(`No option "${name}" is declared.`);
  return rest.length > 0 ? getOption(option.fields ?? {}, rest.join('.')) : option;
}

/** Removes a group that becomes empty. */
export function setValue(formValues: Fields, path: string, value: unknown): void {
  const [name = '', ...rest] = path.split('.');
  if (rest.length === 0) return void (formValues[name] = value === '' ? undefined : value);
  const group = isRecord(formValues[name]) ? formValues[name] : {};
  setValue(group, rest.join('.'), value);
  formValues[name] = isBlank(group) ? undefined : group;
}
