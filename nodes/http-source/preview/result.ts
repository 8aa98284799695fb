import type { Fields } from '../../lib/json/objects';
import type { PagingSettings } from '../options';

/** The options that locate the rows in a response. The preview's table depends on them. */
export interface RowOptions {
  multiLines?: boolean;
  contentField?: string | undefined;
}

/** A `paging` option whose blank fields are omitted. */
export type PagingCandidate = Pick<PagingSettings, 'type'> & Partial<PagingSettings>;

export interface Suggestion extends RowOptions {
  paging?: PagingCandidate | undefined;
  schema?: string | undefined;
}

/** Tells the user that a run may miss rows. `kind` is the key of its text in the message catalog. */
export interface PagingNotice {
  kind: 'failed' | 'missing' | 'missingCounted' | 'possible';
  rowCount?: number;
  totalRowCount?: number | undefined;
  error?: string;
}

/** The response of the preview route. */
export interface PreviewResult {
  status: number;
  /** The number of rows on the first page. `rows` has only the first 20. */
  total: number;
  /** The number of pages from which the schema was inferred. */
  pageCount: number;
  rows: Fields[];
  columns: { name: string; type: string }[] | undefined;
  rejected: number;
  firstError: string | undefined;
  suggestion: Suggestion;
  notice: PagingNotice | undefined;
}

/** The response of the import route. */
export interface ImportResult {
  config: Fields;
  credentials: Record<string, string | undefined>;
  notes: string[];
}
