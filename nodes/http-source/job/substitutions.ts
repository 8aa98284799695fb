import { isRecord } from '../../lib/json/objects';

/** Message properties that http-source interprets or overwrites. */
const RESERVED_PROPERTIES = ['stop', 'reset', 'commit', 'receipt'];

function mapStrings(value: unknown, transform: (text: string) => string): unknown {
  if (typeof value === 'string') return transform(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, transform));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, mapStrings(child, transform)]));
}

/** Replaces SeaTunnel's `${name:default}` by its default. */
export function applyDefaults(value: unknown, notes: Set<string>): unknown {
  return mapStrings(value, (text) =>
    text.replace(/\$\{([\w.-]+):([^{}]*)\}/g, (_, name: string, fallback: string) => {
      notes.add(`\${${name}} has its default value.`);
      return fallback;
    }),
  );
}

/** Node-RED would expand `${NAME}` and `$(NAME)` from its environment, and leak the value to the job's URL. */
export function replaceEnvPlaceholders(
  value: unknown,
  paging: { type: string; field: string } | undefined,
  notes: Set<string>,
): unknown {
  return mapStrings(value, (text) =>
    text.replace(/\$\{\??([^{}]*)\}|^\$\((\S+)\)$/g, (placeholder, braced?: string, bracketed?: string) => {
      const name = braced ?? bracketed ?? '';
      if (paging && (name === paging.field || name === paging.type)) return `\${${paging.type}}`;
      const property = name.match(/[\p{L}\w]+/gu)?.join('_') ?? 'value';
      const replacement = `{{msg.${RESERVED_PROPERTIES.includes(property) ? `job_${property}` : property}}}`;
      notes.add(
        `${placeholder} is not filled in. It became ${replacement}: write the value there, or send it in a message.`,
      );
      return replacement;
    }),
  );
}
