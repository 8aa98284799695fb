import type { Backlog } from '../../lib/flow-control/backlog';
import type { Fields } from '../../lib/json/objects';
import type { Status, Translate } from '../../lib/status';
import type { Catalog } from '../runtime/catalog';
import type { FormatSpec } from '../formats/resolve';
import type { NodeOptions } from '../options';
import type { Declaration } from '../runtime/declarations';
import type { FormatChoice } from '../runtime/parsing';

/** The parts of the node that an operation uses. */
export interface OperationContext {
  catalog: Catalog;
  options: NodeOptions;
  text: Translate;
  setStatus: (status: () => Status) => void;
  setError(text: string | undefined): void;
  send(msg: Fields): void;
  /** Reports `error` to Catch nodes. */
  reportError(error: Error, msg: Fields): void;
  cloneMessage(msg: Fields): Fields;
  createBacklog(): Backlog;
  isWired(): boolean;
  onClose(cleanup: () => unknown): void;
}

export type InputHandler = (msg: Fields, send: (msg: Fields) => void) => Promise<void> | void;

/** Returns undefined if the node's format options all have their default values. */
function getNodeFormat({ format, schema, settings = {} }: NodeOptions): FormatSpec | undefined {
  const isDefault =
    format.toLowerCase() === 'text' && schema === undefined && Object.keys(settings).length === 0;
  return isDefault ? undefined : { name: format, schema, settings };
}

/** A reading node that names a view and no format does not declare that view. */
export function createDeclaration(options: NodeOptions): Declaration | undefined {
  const { operation, stream, ttlSeconds = Infinity, maxMegabytes = Infinity, view } = options;
  const format = getNodeFormat(options) ?? (operation === 'append' ? { name: 'text' } : undefined);
  const declaredView = view !== undefined && format ? { name: view, format } : undefined;
  if (operation === 'parse' || (operation === 'query' && !declaredView)) return undefined;
  return {
    stream,
    retention: operation === 'append' ? { ttlSeconds, maxMegabytes } : undefined,
    view: declaredView,
  };
}

export function getFormatChoice(options: NodeOptions): FormatChoice {
  const { operation, stream, view } = options;
  const format = getNodeFormat(options);
  if (operation === 'parse' && (format || view === undefined)) return { format: format ?? { name: 'text' } };
  return format && view === undefined ? { format } : { stream, view };
}
