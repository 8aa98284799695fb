import { avro } from './avro';
import { clf } from './clf';
import { csv, tsv } from './delimited';
import type { BuiltInFormat } from './format';
import { grok } from './grok';
import { json } from './json';
import { syslog } from './syslog';
import { text } from './text';
import { wrangler } from './wrangler';

/** Increment this when a built-in format parses any event differently. Stored views are then rebuilt. */
export const BUILT_IN_REVISION = 2;

export const BUILT_IN_FORMATS: ReadonlyMap<string, BuiltInFormat> = new Map(
  [text, csv, tsv, json, clf, syslog, grok, avro, wrangler].map((format) => [format.name, format]),
);
