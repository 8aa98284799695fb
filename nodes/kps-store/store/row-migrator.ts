import { GatewayError, getErrorMessage } from '../../lib/errors';
import { type Fields, getOwn, setOwn } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { createConverter } from '../../lib/schema/convert';
import { parseType } from '../../lib/schema/parse';
import { addErrorPath } from '../../lib/schema/type-mismatch';
import { createWriter } from '../../lib/schema/write';
import type { Definition, Property } from '../definition';
import { formatKey } from './edit';
import type { Cipher, Keyring } from './encryption';
import { listStoredProperties, type StoredProperty, type StoreMetadata } from './metadata';
import type { Patch, RowType } from './row-type';
import { mergeHiddenValues, parseStoredRow } from './stored-row';

const EXACT = { trailingZeros: true };

/** How the values of one stored property are migrated. */
interface PropertyMigration {
  source: StoredProperty;
  /** Undefined if the values are plaintext, or are hidden and their key is not available. */
  sourceCipher: Cipher | undefined;
  /** Undefined if the values become or stay hidden. */
  target: { name: string; convert(value: unknown): unknown } | undefined;
}

/** Returns the properties of `next` whose `renamedFrom` has not been applied yet, by that old name. */
export function findPendingRenames(metadata: StoreMetadata, next: Definition): Map<string, Property> {
  const storedNames = new Set(listStoredProperties(metadata).map(({ name }) => name));
  const isApplied = ({ name, renamedFrom }: Property): boolean =>
    metadata.definition.properties.some(
      (stored) => stored.name === name && stored.renamedFrom === renamedFrom,
    );
  return new Map(
    next.properties
      .filter((property) => storedNames.has(property.renamedFrom ?? '') && !isApplied(property))
      .map((property) => [property.renamedFrom as string, property]),
  );
}

/** Converts the stored rows of one Type to patches of another. */
export class RowMigrator {
  /** The names of the hidden properties for which a migrated row had a value. */
  readonly #hiddenNames = new Set<string>();

  private constructor(
    private readonly oldKey: string,
    private readonly type: RowType,
    private readonly migrations: Map<string, PropertyMigration>,
    /** The cipher of the migrated rows, if any value is to be encrypted. */
    readonly cipher: Cipher | undefined,
  ) {}

  /** The values of the hidden properties in `purgedNames` are dropped. */
  static async create(
    old: StoreMetadata,
    type: RowType,
    keyring: Keyring,
    purgedNames: string[] = [],
  ): Promise<RowMigrator> {
    const { properties } = type.definition;
    const renames = findPendingRenames(old, type.definition);
    const migrations = new Map<string, PropertyMigration>();
    let needsCipher = type.hasEncryptedProperty;
    for (const source of listStoredProperties(old)) {
      if (purgedNames.includes(source.name)) continue;
      const target = renames.get(source.name) ?? properties.find(({ name }) => name === source.name);
      const sourceCipher = source.keyId
        ? await (target ? keyring.getCipher(source.keyId) : keyring.findCipher(source.keyId))
        : undefined;
      needsCipher ||= !target && sourceCipher !== undefined;
      migrations.set(source.name, {
        source,
        sourceCipher,
        target: target && { name: target.name, convert: createLosslessConverter(source, target) },
      });
    }
    const cipher = needsCipher ? await keyring.getCurrentCipher(old.keyId) : undefined;
    return new RowMigrator(old.definition.key, type, migrations, cipher);
  }

  /** The hidden properties of the rows migrated so far. */
  get hiddenProperties(): StoredProperty[] {
    return [...this.migrations.values()]
      .filter(({ source }) => this.#hiddenNames.has(source.name))
      .map(({ source, sourceCipher }) => (sourceCipher ? { ...source, keyId: this.cipher?.keyId } : source));
  }

  /** Passes the patch of a stored row to `apply`. An error of either becomes one that names the row. */
  migrate<T>(value: string, apply: (patch: Patch) => T): T {
    const stored = parseStoredRow(value);
    const oldValues = parseJson(mergeHiddenValues(stored), EXACT) as Fields;
    try {
      return apply({ ...this.#createPatch(oldValues), writtenAt: stored.writtenAt });
    } catch (error) {
      throw new GatewayError(
        'incompatible_type',
        `The stored object with ${formatKey([this.oldKey], oldValues)} does not match the new Type. ${getErrorMessage(error)} No object was changed: deploy a compatible Type, purge the hidden values, or clear the store.`,
      );
    }
  }

  #createPatch(oldValues: Fields): Patch {
    const { type } = this;
    const oldPrimaryKey = getOwn(oldValues, this.oldKey);
    const values: Fields = {};
    const hidden: [PropertyMigration, unknown][] = [];
    for (const [name, value] of Object.entries(oldValues)) {
      const migration = this.migrations.get(name);
      if (!migration) continue;
      const { sourceCipher, target } = migration;
      if (!target) hidden.push([migration, value]);
      else if (Object.hasOwn(values, target.name))
        throw new Error(`It has a value for both "${target.name}" and the property that is renamed to it.`);
      else {
        const plaintext = sourceCipher
          ? parseJson(sourceCipher.decrypt(value, oldPrimaryKey, name), EXACT)
          : value;
        setOwn(values, target.name, target.convert(plaintext));
      }
    }

    const primaryKey = type.convertKey(getOwn(values, type.definition.key));
    const hiddenValues: Fields = {};
    for (const [{ source, sourceCipher }, value] of hidden) {
      const { name, keyId } = source;
      if (keyId && !sourceCipher && String(primaryKey) !== String(oldPrimaryKey))
        throw new Error(
          `Changing its primary key needs the encryption key of the hidden property "${name}".`,
        );
      const plaintext = sourceCipher?.decrypt(value, oldPrimaryKey, name);
      setOwn(
        hiddenValues,
        name,
        plaintext === undefined ? value : this.cipher?.encrypt(plaintext, primaryKey, name),
      );
      this.#hiddenNames.add(name);
    }
    return { id: type.encodeId(primaryKey), hasKey: true, values, hiddenValues };
  }
}

/** Accepts a value only if the conversion is reversible, so `"007"` never becomes `7`. */
function createLosslessConverter(source: StoredProperty, target: Property): (value: unknown) => unknown {
  const oldType = parseType(source.type);
  const newType = parseType(target.type);
  const toNew = createConverter(newType, { exact: true });
  if (source.type === target.type) return toNew;
  const toOld = createConverter(oldType, { exact: true });
  const writeOld = createWriter(oldType);
  const writeNew = createWriter(newType);
  return (value) => {
    try {
      const converted = toNew(value);
      const oldJson = writeOld(toOld(value));
      const newJson = writeNew(converted);
      if (newJson === oldJson || writeOld(toOld(parseJson(newJson, EXACT))) === oldJson) return converted;
      throw new Error(`Field "${target.name}": ${oldJson} would become ${newJson} as a ${target.type}.`);
    } catch (error) {
      // The message reaches the log and the status, so it must not quote a secret.
      if (source.keyId || target.isEncrypted)
        throw new Error(`The value of "${target.name}" is not a ${target.type}.`);
      throw addErrorPath(error, target.name);
    }
  };
}
