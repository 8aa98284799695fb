import { isRecord } from '../../lib/json/objects';
import type { Type } from '../../lib/schema/types';

/** An object whose keys are data could otherwise fill the log and the heap. */
const MAX_REPORTED_FIELDS = 100;
const MAX_NAME_LENGTH = 80;

type Inspector = (value: unknown) => void;

/** Finds the fields of records that a schema lacks, each once. */
export class DroppedFieldFinder {
  readonly inspect: Inspector;
  #newPaths: string[] = [];
  #foundCount = 0;

  constructor(rowType: Type) {
    this.inspect = this.#compile(rowType, '') ?? (() => {});
  }

  /** Returns the paths, such as `position.altitude`, that were found since the last call. */
  takePaths(): string[] {
    return this.#newPaths.splice(0);
  }

  /** Returns undefined if `type` drops nothing. */
  #compile(type: Type, prefix: string): Inspector | undefined {
    if (type.kind === 'array') {
      const inspectItem = this.#compile(type.items, prefix);
      return (
        inspectItem && ((value) => (Array.isArray(value) ? value.forEach(inspectItem) : inspectItem(value)))
      );
    }
    if (type.kind !== 'record') return undefined;
    const knownNames = new Set(type.fields.map(({ name }) => name));
    const nested = type.fields.flatMap(({ name, type: fieldType }) => {
      const inspect = this.#compile(fieldType, `${prefix}${name}.`);
      return inspect ? [{ name, inspect }] : [];
    });
    // Most records have the keys of the previous one in the same order, which avoids the set lookups.
    const previousKeys: string[] = [];
    return (value) => {
      if (!isRecord(value) || this.#foundCount >= MAX_REPORTED_FIELDS) return;
      let index = 0;
      for (const key in value) {
        if (previousKeys[index++] === key) continue;
        previousKeys[index - 1] = key;
        if (knownNames.has(key)) continue;
        knownNames.add(key);
        this.#newPaths.push(prefix + (key.length > MAX_NAME_LENGTH ? '…' : key));
        if (++this.#foundCount >= MAX_REPORTED_FIELDS) return;
      }
      for (const { name, inspect } of nested) inspect(value[name]);
    };
  }
}
