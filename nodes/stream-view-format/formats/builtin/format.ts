import type { Field, FormatManifest, Parser, Settings, StreamEvent } from '../plugin';

/** A parser whose events have at most one record, with fixed fields. An array is faster to build and read than an object. */
export interface PositionalParser {
  readonly fieldNames: readonly string[];
  /** Returns the values in the order of `fieldNames`, or null if the event has no record. */
  parseValues(event: StreamEvent): unknown[] | null;
}

/** A plugin that ships with the package. Its `create` reads no event, so it is safe to call on any thread. */
export interface BuiltInFormat extends FormatManifest {
  create(settings: Settings, schema: readonly Field[]): Parser | PositionalParser;
  /** Settings that preserve what `schema`, as the user wrote it, says beyond its columns. */
  getImpliedSettings?(schema: unknown): Settings;
  /** Returns the columns of a view that declares no schema, if the settings determine them. */
  getDefaultColumns?(settings: Settings): Field[] | undefined;
}
