import type { Options } from '../options/declare';
import type { MessageCatalog } from './strings';

/** An identifier or dotted path, optionally in double quotes. */
const NAME = /"([\w.]+)"|(?<![\w$./{-])[a-z]\w*(?:\.[a-z]\w*)*/g;

/**
 * Creates a function that replaces the option names in a runtime message by the dialog's labels, in quotes. Only a
 * name that cannot be an ordinary word is replaced: one with a capital or a dot, or one that follows `Option`.
 */
export function createLabelReplacer(options: Options, catalog: MessageCatalog): (message: string) => string {
  const pathsByName = new Map<string, string>();
  const addPaths = (group: Options, prefix: string): void => {
    for (const [name, { fields, item }] of Object.entries(group)) {
      pathsByName.set(prefix + name, prefix + name);
      if (!pathsByName.has(name)) pathsByName.set(name, prefix + name);
      addPaths(fields ?? item?.fields ?? {}, `${prefix}${name}.`);
    }
  };
  addPaths(options, '');

  return (message) =>
    message.replace(NAME, (match, quotedName: string | undefined, offset: number) => {
      const name = quotedName ?? match;
      const isOptionName = /[A-Z.]/.test(name) || /\boption $/i.test(message.slice(0, offset));
      const path = isOptionName && pathsByName.get(name);
      const label = path && catalog.find(`option.${path}.label`);
      return label ? `"${label}"` : match;
    });
}
