// Times are stored with a zone. A temporal field, which may be nested, is exposed without one until a value has a UTC offset.
import { type Fields, getOwn } from '../../lib/json/objects';
import type { Field, Type } from '../../lib/schema/types';
import { isTemporalType, toSqlType } from './sql-types';

export type ZoneTest = (value: unknown) => boolean;

/** For each temporal field in `type`, in schema order: a test for a value that has a UTC offset there. */
export function createZoneTests(type: Type): ZoneTest[] {
  const createNestedTests = (inner: Type, getChildren: (value: never) => unknown[]): ZoneTest[] =>
    createZoneTests(inner).map(
      (test) => (value) => value !== null && value !== undefined && getChildren(value as never).some(test),
    );
  switch (type.kind) {
    case 'time':
    case 'timestamp':
      return [(value) => typeof value === 'string' && /(?:Z|[+-]\d\d:\d\d)$/.test(value)];
    case 'array':
      return createNestedTests(type.items, (items: unknown[]) => items);
    case 'map':
      return [...createNestedTests(type.keys, Object.keys), ...createNestedTests(type.values, Object.values)];
    case 'record':
      return type.fields.flatMap((field) =>
        createNestedTests(field.type, (record: Fields) => [getOwn(record, field.name)]),
      );
    default:
      return [];
  }
}

/**
 * Each column's temporal fields, with the ids under which their zones are stored. A temporal column's id is its
 * index; the ids of nested fields continue from the last column.
 */
export function listTemporalFields(columns: readonly Field[]): { id: number; hasZone: ZoneTest }[][] {
  let nextId = columns.length;
  return columns.map(({ type }, columnIndex) =>
    createZoneTests(type).map((hasZone) => ({ id: isTemporalType(type) ? columnIndex : nextId++, hasZone })),
  );
}

/** Where zones have been seen, as it is stored. */
export interface SeenZones {
  /** Ids from `listTemporalFields`. */
  zoned: number[];
  /** Without it, `zoned` may lack nested fields, so each of them counts as zoned. */
  nestedZones?: true;
}

/** The fields in which any of `seen` has had a UTC offset. */
export function listZonedFieldIds(columns: readonly Field[], seen: SeenZones[]): number[] {
  const ids = listTemporalFields(columns).flatMap((fields) => fields.map(({ id }) => id));
  return ids.filter((id) =>
    seen.some(({ zoned, nestedZones }) => zoned.includes(id) || (!nestedZones && id >= columns.length)),
  );
}

/** For each column, whether each of its temporal fields is among `zoned`. */
export function groupZonesByColumn(columns: readonly Field[], zoned: readonly number[]): boolean[][] {
  return listTemporalFields(columns).map((fields) => fields.map(({ id }) => zoned.includes(id)));
}

/** The SQL type that queries see. */
export function toExposedType(type: Type, zoned: readonly boolean[]): string {
  return removeZoneMarkers(toSqlType(type), 'TZ', zoned);
}

/** Removes `marker`, which gives a temporal type its zone, from each field that is not `zoned`, in schema order. */
export function removeZoneMarkers(sql: string, marker: string, zoned: readonly boolean[]): string {
  let fieldIndex = 0;
  return sql.replace(new RegExp(`"[^"]*"|${marker}`, 'g'), (match) =>
    match === marker && !zoned[fieldIndex++] ? '' : match,
  );
}
