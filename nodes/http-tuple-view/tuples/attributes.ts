import type { Fields } from '../../lib/json/objects';
import { widenScalarType } from '../../lib/schema/infer';
import type { Field, Type } from '../../lib/schema/types';

/** Bounds the attribute list of tuples that use their keys as data. */
export const MAX_ATTRIBUTES = 2000;

const NULL_TYPE: Type = { kind: 'null' };
const ISO_TIMESTAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?$/;

/** The attributes of a port without a schema, widened by every tuple. */
export class InferredAttributes {
  /** Whether attributes beyond `MAX_ATTRIBUTES` were omitted. */
  isTruncated = false;
  /** In order of first occurrence. */
  readonly types = new Map<string, Type>();

  observe(row: Fields): void {
    for (const name in row) {
      const type = this.types.get(name);
      const value = row[name];
      if (value === undefined || (type && isCoveredBy(type, value))) continue;
      if (!type && this.types.size >= MAX_ATTRIBUTES) this.isTruncated = true;
      else this.types.set(name, widenScalarType(type ?? NULL_TYPE, value));
    }
  }

  getType(name: string): Type {
    const type = this.types.get(name);
    return type && type.kind !== 'null' ? type : { kind: 'json' };
  }

  get fields(): Field[] {
    return Array.from(this.types.keys(), (name) => ({ name, type: this.getType(name) }));
  }

  clear(): void {
    this.types.clear();
    this.isTruncated = false;
  }
}

/** A fast check that skips inference for the usual values. It may return false for a value that fits. */
function isCoveredBy({ kind }: Type, value: unknown): boolean {
  if (kind === 'integer') return Number.isSafeInteger(value);
  if (kind === 'timestamp') return typeof value === 'string' && ISO_TIMESTAMP.test(value);
  return kind === 'json' || typeof value === (kind === 'float' ? 'number' : kind);
}
