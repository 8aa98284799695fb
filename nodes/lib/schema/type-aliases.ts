import type { Type } from './types';

const TYPE_ALIASES: [Type, string][] = [
  [{ kind: 'boolean' }, 'boolean bool'],
  [{ kind: 'string' }, 'string rstring ustring text varchar xml'],
  [{ kind: 'integer', bits: 8 }, 'tinyint byte int8'],
  [{ kind: 'integer', bits: 16 }, 'smallint short int16'],
  [{ kind: 'integer', bits: 32 }, 'int integer int32'],
  [{ kind: 'integer', bits: 64 }, 'bigint long int64'],
  [{ kind: 'integer', bits: 8, unsigned: true }, 'uint8'],
  [{ kind: 'integer', bits: 16, unsigned: true }, 'uint16'],
  [{ kind: 'integer', bits: 32, unsigned: true }, 'uint32'],
  [{ kind: 'integer', bits: 64, unsigned: true }, 'uint64'],
  [{ kind: 'float', bits: 32 }, 'float float32'],
  [{ kind: 'float', bits: 64 }, 'double float64 number'],
  [{ kind: 'decimal' }, 'decimal numeric bigdecimal decimal32 decimal64 decimal128'],
  [{ kind: 'bytes' }, 'bytes blob binary'],
  [{ kind: 'date' }, 'date'],
  [{ kind: 'time' }, 'time'],
  [{ kind: 'timestamp' }, 'timestamp datetime'],
  [{ kind: 'json' }, 'json any'],
  [{ kind: 'null' }, 'null'],
];

/** Every scalar type by each of its lower-case names. */
export const SCALAR_TYPES: ReadonlyMap<string, Type> = new Map(
  TYPE_ALIASES.flatMap(([type, names]) => names.split(' ').map((name): [string, Type] => [name, type])),
);
