import type { Fields } from '../json/objects';

const PACKAGE = '@datagate/node-red-datagate';

export type Translate = (key: string, values?: Fields) => string;

/** The message catalog of one node or plugin. */
export class MessageCatalog {
  readonly #namespace: string;

  constructor(type: string) {
    this.#namespace = `${PACKAGE}/${type}`;
  }

  /** Returns the node's string, otherwise the shared string with that key, otherwise an empty string. */
  find(key: string, values?: Fields): string {
    const lookUp = (path: string): string =>
      RED._(`${this.#namespace}:${path}`, { replace: values, defaultValue: '' });
    return lookUp(key) || lookUp(`common.${key}`);
  }

  /** A missing string is a console error, which fails every browser test. */
  readonly text: Translate = (key, values) => {
    const found = this.find(key, values);
    if (found === '') console.error(`${this.#namespace} has no string "${key}".`);
    return found || key;
  };
}

/** Every catalog contains the shared strings, so any node type works here. */
export const sharedText = new MessageCatalog('datagate-listener').text;
