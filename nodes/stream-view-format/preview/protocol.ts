// The requests and responses between the dialog and its routes.
import type { EventHeaders } from '../formats/plugin';

export const PREVIEW_PATH = 'stream-view-format';
export const MAX_SAMPLE_EVENTS = 100;

export interface StoredEvent {
  body: string;
  headers: EventHeaders;
}

export interface FormatInput {
  name: string;
  schema?: unknown;
  settings?: unknown;
}

/** Text to split as an uploaded file is, or events that a stream contains. */
export type Sample = string | StoredEvent[];

export interface PreviewRequest {
  /** The id of the catalog whose plugins may be used. */
  catalog?: string | undefined;
  format: FormatInput;
  sample?: Sample;
  /** If false, the text is one event. */
  split?: boolean | undefined;
}

export interface FormatEntry {
  name: string;
  description: string;
  /** Its own schema, as text. */
  schema: string;
  settings: Record<string, string>;
  problem?: string | undefined;
}

/** An invalid format is a 200 response with `problem`, because most keystrokes produce one. */
export type PreviewResponse<T> = T | { problem: string };

export interface Preview {
  columns: { name: string; type: string }[];
  /** The number of events in the sample, of which only the first are read. */
  total: number;
  events: { body: string; rows: unknown[][]; error: string | null }[];
}

export interface Suggestion {
  name: string;
  /** Blank for the format's own. */
  schema: string;
  settings: Record<string, string>;
  /** A cell such as `1.234`, if nothing in the sample shows whether its separator is decimal. */
  ambiguousNumber?: string | undefined;
}
