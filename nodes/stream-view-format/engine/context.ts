import type { Semaphore } from '../../lib/async/semaphore';
import type { LogReader } from '../log/log-reader';
import type { SequenceRange } from '../log/segments';
import type { EngineSettings } from '../protocol';
import type { Database } from './database';
import type { ReaderTracker } from './reader-tracker';

/** What a view uses of its catalog. */
export interface CatalogContext {
  readonly database: Database;
  readonly settings: EngineSettings;
  /** Held while SQL views are replaced, and while a query takes its snapshot. */
  readonly schemaMutex: Semaphore;
  readonly readers: ReaderTracker;
  /** The memory that one view's tail may take. */
  getTailBudget(): number;
}

/** What a view uses of its stream. The range is that of the retained events, which include expired ones. */
export interface StreamContext extends Readonly<SequenceRange> {
  readonly id: number;
  /** Relative to the catalog's directory. */
  readonly directory: string;
  readonly reader: LogReader;
  /** The stream's `maxMegabytes`, in bytes. */
  readonly maxBytes: number;
}
