// Has no vitest import, so that benchmarks can use it.

/** `properties` is like `id String, town String indexed, pin String encrypted, name String from:title`, or a list as the option takes it. */
export function createTable(name, properties, overrides = {}) {
  const propertyList = Array.isArray(properties)
    ? properties
    : properties.split(/, /).map((item) => {
        const [property, type, ...flags] = item.split(' ');
        const renamedFrom = flags.find((flag) => flag.startsWith('from:'))?.slice('from:'.length);
        return {
          name: property,
          type,
          indexed: flags.includes('indexed'),
          encrypted: flags.includes('encrypted'),
          renamedFrom,
        };
      });
  return { id: `table-${name}`, type: 'kps-table', name, properties: propertyList, key: 'id', ...overrides };
}

/** A kps-store node whose output is `received('<id>-out')`. */
export function createStoreNode(id, name, overrides = {}) {
  return { id, type: 'kps-store', table: `table-${name}`, wires: [[`${id}-out`]], ...overrides };
}

export function range(count, createItem) {
  return Array.from({ length: count }, (_, index) => createItem(index));
}
