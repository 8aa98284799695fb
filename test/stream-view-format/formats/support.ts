import { RowParser } from '../../../nodes/stream-view-format/formats/row-parser';
import { getBodies, FileSplitter } from '../../../nodes/stream-view-format/formats/splitter';
import { resolveFormat } from '../../../nodes/stream-view-format/formats/resolve';

export const SEEDED = { seed: 20240203, numRuns: 200 };
export const ARRIVAL_TIME = Date.parse('2024-03-01T12:00:00Z');

/** Splits a file that arrives in chunks of the given size. */
export function splitEvents(file, contentType = 'text/plain', chunkSize = Infinity) {
  const bytes = Buffer.from(file);
  const splitter = new FileSplitter({ contentType });
  const batches = [];
  for (let offset = 0; offset < bytes.length; offset += chunkSize)
    batches.push(...splitter.push(bytes.subarray(offset, offset + chunkSize)));
  batches.push(...splitter.end());
  return batches.flatMap((batch) => getBodies(batch).map((body) => ({ body, headers: batch.headers })));
}

/** Reads events, each a body or `{body, headers}`, and gives the rows as objects beside the reasons. */
export function parseEvents(spec, events, formatsDir?) {
  const format = resolveFormat(spec, formatsDir);
  const reader = new RowParser(format);
  const results = events.map((event) => reader.parse(event.body ?? event, event.headers ?? {}, ARRIVAL_TIME));
  return {
    rows: results
      .flatMap(({ rows }) => rows)
      .map((row) => Object.fromEntries(format.columns.map(({ name }, index) => [name, row[index]]))),
    errors: results.map(({ error }) => error).filter((error) => error !== null),
  };
}

export function parseFile(spec, file, contentType = 'text/csv') {
  return parseEvents(spec, splitEvents(file, contentType));
}
