/** The public interface of a format plugin. */
import type { Field, Type } from '../../lib/schema/types';

export type { Field, Type };

/** A plugin's `format.json`. */
export interface FormatManifest {
  name: string;
  description: string;
  /** The columns of a view that declares no schema: `name type, …` text, or an Avro-like record. */
  schema?: string | object;
  /** The settings that the format reads, each with a line of help. */
  settings?: Record<string, string>;
}

export type Settings = Readonly<Record<string, string>>;

export type EventHeaders = Readonly<Record<string, string>>;

export interface StreamEvent {
  readonly body: Buffer;
  /** The body, decoded by the event's or the view's charset. Reading it throws if the bytes are invalid in that charset. */
  readonly text: string;
  readonly headers: EventHeaders;
  /** The time of arrival, in milliseconds since 1970. */
  readonly timestamp: number;
}

/**
 * Values by column name. Each is converted to its column's type, so `"17"` is valid for an int.
 * An `Error` in place of a value marks that cell as invalid, with its message as the reason.
 */
export type ParsedRecord = Record<string, unknown>;

export interface Parser {
  /**
   * Returns the event's record, several records, or null if it contains none. Throws if the event
   * cannot be read; an `Error` among several records fails only that record.
   * Views are built in steps and rebuilt, so the result must depend on this event alone.
   */
  parse(event: StreamEvent): ParsedRecord | (ParsedRecord | Error)[] | null;
}

/** What a plugin's `index.js` exports. */
export interface FormatPlugin {
  /** Throws if the settings or the schema are invalid for the format. */
  create(settings: Settings, schema: readonly Field[]): Parser;
}
