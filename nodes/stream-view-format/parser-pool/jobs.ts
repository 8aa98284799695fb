import type { ResolvedFormat } from '../formats/resolve';
import type { EventBlock } from '../log/event-block';
import type { ViewRows } from '../row-codec/view-rows';

export interface JobResults {
  viewRows: ViewRows;
  /** A parse result for each event, through `v8.serialize`, which unlike `postMessage` keeps a Buffer a Buffer. */
  records: Uint8Array;
  /** The same, with the errors only. */
  errors: Uint8Array;
}

export interface Job<K extends keyof JobResults = keyof JobResults> {
  format: ResolvedFormat;
  /** Only stored events have a `firstSequence`. */
  block: EventBlock & { firstSequence?: number };
  output: K;
  /** The errors of the events that are not to be parsed again, by their index in `block`. */
  knownErrors: Map<number, string>;
}

/** `formatError` says why the format cannot be started. */
export type WorkerResponse = { result: unknown } | { formatError: string };

/** A worker's progress is one of these, or the index of the event that it is parsing. */
export const NO_EVENT = -1;
export const STARTING_FORMAT = -2;
