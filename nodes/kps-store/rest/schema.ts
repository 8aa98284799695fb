import type { Store } from '../store/store';

/** Axway's clients send POST rather than PUT if this processor generates the key. */
const UUID_GENERATOR = 'com.vordel.kps.processorImpl.UUIDGenerator';

/** The configured Types, Stores and Aliases. */
export function describeStores(stores: Store[]): object {
  return {
    version: '1',
    description: '',
    aliases: stores.flatMap(({ table }) => table.aliases.map((alias) => ({ alias, identity: table.name }))),
    types: stores.map(({ table: { name, description, definition } }) => ({
      identity: name,
      description,
      properties: Object.fromEntries(definition.properties.map((property) => [property.name, property.type])),
    })),
    stores: stores.map(
      ({ table: { name, description, definition, versionProperty }, database, type, hiddenProperties }) => ({
        identity: name,
        description,
        typeId: name,
        implId: database.kind,
        config: {
          package: '',
          internal: false,
          key: definition.key,
          readKey: definition.readKey,
          indexes: [...new Set([...definition.readKey, ...definition.indexes])],
          hiddenProperties: Object.fromEntries(
            hiddenProperties.map((property) => [property.name, property.type]),
          ),
          encryptedProperties: definition.properties
            .filter(({ isEncrypted }) => isEncrypted)
            .map((property) => property.name),
          versionProperty,
          ttlSeconds: definition.ttlSeconds,
          processor0: {
            className: type.maxIntegerKey === undefined ? UUID_GENERATOR : 'datagate.kps.CounterGenerator',
            keyField: definition.key,
          },
        },
      }),
    ),
  };
}
