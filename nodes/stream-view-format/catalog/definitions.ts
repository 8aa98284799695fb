import type { FormatSpec, ResolvedFormat } from '../formats/resolve';
import type { Retention } from './retention';

export interface StreamDefinition {
  /** Names the stream's directory, and distinguishes it from an earlier stream of the same name. */
  id: number;
  name: string;
  /** The limits in effect. */
  retention: Retention;
  /** The limits that REST has set. */
  restRetention: Partial<Retention>;
  thresholdMegabytes: number;
  description?: string | undefined;
  /** In order of their last change. */
  views: ViewDefinition[];
}

export interface ViewDefinition {
  /** The default view has none. */
  name?: string | undefined;
  table: string;
  /** New whenever the view's rows must be built again. It is unique in the catalog, and names their directory. */
  revision: number;
  spec: FormatSpec;
  format: ResolvedFormat;
  /** The temporal fields in which a migrated view had seen a UTC offset. See `row-codec/time-zones.ts`. */
  zonedFieldIds: number[];
}

/** Such a view is the events themselves, so it stores no rows. */
export function isPassthroughFormat({ name, columns, settings }: ResolvedFormat): boolean {
  const type = columns[0]?.type;
  return name === 'text' && type?.kind === 'string' && !type.symbols && settings.charset === undefined;
}
