import { formatCsvLine } from '../../lib/csv/write';
import { JSON_TYPE } from '../../lib/http/request-context';
import { getOwn, isRecord } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { writeJson } from '../../lib/json/write';
import { MAX_ATTRIBUTES } from '../tuples/attributes';
import type { TupleCodec } from '../tuples/codec';
import { CsvTranscoder } from './csv-transcoder';
import { createQueryError, type Query } from './query';

/** Converts a tuple's JSON to its text in the response. */
export type Rewrite = (json: string) => string;

/** A response body is `prefix`, the tuples joined by `separator`, and `suffix`. */
export interface Layout {
  contentType: string;
  prefix: string;
  separator: string;
  suffix: string;
  /** Undefined if tuples are sent as stored. */
  rewrite: Rewrite | undefined;
  /** A faster equivalent of `rewrite` for many tuples, if `separator` is empty. */
  transcode?: ((jsonTuples: string[]) => string) | undefined;
  /** The number of attributes that `rewrite` looks up in each tuple, for estimating its cost. */
  columnCount: number;
  /** Equal for layouts whose `rewrite` is the same. */
  cacheKey: string;
}

export function createLayout(query: Query, codec: TupleCodec): Layout {
  if (query.isCsv) return createCsvLayout(query, codec);
  const { callback, attributes, suppressed } = query;
  const rewrite = createProjection(query, codec);
  const cacheKey = rewrite ? JSON.stringify([attributes, suppressed]) : '';
  const jsonLayout = {
    contentType: JSON_TYPE,
    prefix: '[',
    separator: ',',
    suffix: ']\n',
    rewrite,
    columnCount: rewrite ? attributes.length : 0,
    cacheKey,
  };
  if (callback === undefined) return jsonLayout;
  return {
    ...jsonLayout,
    contentType: 'text/javascript; charset=utf-8',
    prefix: `${callback}([`,
    suffix: ']\n);\n',
  };
}

/** Applies `attribute` and `suppress`, which a port of pure JSON ignores. */
export function createProjection({ attributes, suppressed }: Query, codec: TupleCodec): Rewrite | undefined {
  if (attributes.length + suppressed.length === 0 || codec.isPureJson) return undefined;
  const suppressedNames = new Set(suppressed);
  return (json) => {
    const row = parseTuple(json);
    if (!isRecord(row)) return json;
    const properties = (attributes.length > 0 ? attributes : Object.keys(row))
      .filter((name) => Object.hasOwn(row, name) && !suppressedNames.has(name))
      .map((name) => `${JSON.stringify(name)}:${writeJson(row[name])}`);
    return `{${properties.join(',')}}`;
  };
}

function createCsvLayout({ attributes, suppressed, escapeFormulas }: Query, codec: TupleCodec): Layout {
  const { isPureJson, inferred } = codec;
  if (inferred.isTruncated && attributes.length === 0) {
    throw createQueryError(
      `The tuples have over ${MAX_ATTRIBUTES} attributes; pick the columns with "attribute".`,
    );
  }
  const knownNames = codec.fields.map(({ name }) => name);
  const selectedNames = attributes.filter((name) => inferred.isTruncated || knownNames.includes(name));
  const columns = isPureJson
    ? knownNames
    : (attributes.length > 0 ? selectedNames : knownNames).filter((name) => !suppressed.includes(name));
  const rewrite: Rewrite = (json) => {
    const row = isPureJson ? undefined : parseTuple(json);
    return formatCsvLine(isRecord(row) ? columns.map((name) => getOwn(row, name)) : [json], escapeFormulas);
  };
  const transcoder =
    isPureJson || inferred.isTruncated ? undefined : new CsvTranscoder(knownNames, columns, rewrite);
  const prefix = columns.length > 0 ? formatCsvLine(columns, escapeFormulas) : '';
  return {
    contentType: 'text/csv; charset=utf-8',
    prefix,
    separator: '',
    suffix: '',
    rewrite,
    transcode: transcoder && ((jsonTuples) => transcoder.transcode(jsonTuples)),
    columnCount: (transcoder ? knownNames : columns).length,
    cacheKey: `${escapeFormulas},${prefix}`,
  };
}

function parseTuple(json: string): unknown {
  return parseJson(json, { trailingZeros: true });
}
