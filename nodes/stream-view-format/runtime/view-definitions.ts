// From a request for a view to its definition.
import { randomInt } from 'node:crypto';
import { GatewayError } from '../../lib/errors';
import { isRecord } from '../../lib/json/objects';
import { lazy } from '../../lib/lazy';
import type { Type } from '../../lib/schema/types';
import type { ViewDefinition } from '../catalog/definitions';
import { normalizeSettings } from '../formats/settings';
import type { FormatSpec, ResolvedFormat } from '../formats/resolve';
import { BlockBuilder } from '../log/event-block';
import { runJob } from '../parser-pool/pool';
import { toStorableFields } from '../row-codec/sql-types';

const loadResolver = lazy(() => require('../formats/resolve') as typeof import('../formats/resolve'));
const loadBuiltIns = lazy(() => require('../formats/builtin') as typeof import('../formats/builtin'));

/** For a stream or a revision. It is random, so that no counter has to be stored and none is used twice. */
export function createId(): number {
  return randomInt(2 ** 40, 2 ** 47);
}

/** Resolves `spec` with columns that SQL can hold. No plugin's code runs here. */
export function resolveStorableFormat(spec: FormatSpec, formatsDir: string): ResolvedFormat {
  const format = loadResolver().resolveFormat(spec, formatsDir);
  return { ...format, columns: toStorableFields(format.columns) };
}

export async function defineView(
  view: Pick<ViewDefinition, 'name' | 'table' | 'spec' | 'format'>,
): Promise<ViewDefinition> {
  const { name, table, spec, format } = view;
  for (const column of format.columns) assertDistinctFields(column.name, column.type);
  // A plugin validates its settings when it starts, and a working view must not be replaced by one that cannot.
  if (format.directory !== undefined)
    await runJob({ format, block: new BlockBuilder().take(), output: 'errors' });
  return { name, table, spec, format, revision: createId(), zonedFieldIds: [] };
}

/** Settings without a schema adjust the latest of `views` with the same format, unless they name columns themselves. */
export function inheritSchema(spec: FormatSpec, views: ViewDefinition[]): FormatSpec {
  if (!isRecord(spec) || spec.schema || typeof spec.name !== 'string') return spec;
  const name = spec.name.trim().toLowerCase();
  const settings = normalizeSettings(spec.settings);
  if (
    Object.keys(settings).length === 0 ||
    loadBuiltIns().BUILT_IN_FORMATS.get(name)?.getDefaultColumns?.(settings)
  )
    return spec;
  return { ...spec, schema: views.findLast(({ format }) => format.name === name)?.spec.schema };
}

function assertDistinctFields(columnName: string, type: Type): void {
  if (type.kind === 'array') assertDistinctFields(columnName, type.items);
  if (type.kind === 'map') assertDistinctFields(columnName, type.values);
  if (type.kind !== 'record') return;
  const names = new Set(type.fields.map(({ name }) => name.toLowerCase()));
  if (names.size === 0 || names.size < type.fields.length)
    throw new GatewayError(
      'invalid_schema',
      `SQL cannot hold the column "${columnName}": a record needs at least one field, and names that differ in more than case.`,
    );
  for (const field of type.fields) assertDistinctFields(columnName, field.type);
}
