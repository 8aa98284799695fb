import { printResult, formatTable } from '../../output';
import type { QueryResponse } from './query';
import type { CatalogClient } from './catalog-client';
import type { CommandTree } from './command-tree';
import { parseTimeRange, createUsageError } from './arguments';

const MEASURES = { values: 'count(', distinct: 'count(DISTINCT ', min: 'min(', max: 'max(' };

export function addStatsCommand(commands: CommandTree): void {
  commands
    .addCommand(
      'get stream-stats <stream> [range...]',
      "summarise each column of a stream's default view",
      printStats,
    )
    .usage('<stream> [limit N] [start T] [end T]')
    .allowUnknownOption();
}

function quoteIdentifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

function parseStatsRange(words: string[]): { start: number; end: number; limit: number } {
  const valuesByName = new Map<string, string>();
  while (words.length > 0) {
    const [name = '', value] = words.splice(0, 2);
    if (!['limit', 'start', 'end'].includes(name) || value === undefined)
      throw createUsageError('Write [limit N] [start T] [end T].');
    valuesByName.set(name, value);
  }
  const limit = Number(valuesByName.get('limit') ?? Number.MAX_SAFE_INTEGER);
  if (!Number.isSafeInteger(limit) || limit < 1)
    throw createUsageError('"limit" must be a positive integer.');
  return { ...parseTimeRange(valuesByName.get('start'), valuesByName.get('end')), limit };
}

async function printStats(client: CatalogClient, stream: string, ...words: string[]): Promise<void> {
  const { start, end, limit } = parseStatsRange(words);
  const runQuery = (query: string): Promise<QueryResponse> =>
    client.requestJson('POST', client.getNamespacePath('query'), { json: { query } });
  const stats = await client.requestJson<{ table?: string; events: number; bytes: number }>(
    'GET',
    client.getStreamPath(stream, 'stats'),
  );
  const view = quoteIdentifier(stats.table ?? '');
  const sample = `SELECT * FROM events.${view} WHERE epoch_ms(_ts) >= ${start} AND epoch_ms(_ts) < ${end} ORDER BY _seq LIMIT ${limit}`;
  const { columns } = await runQuery(`SELECT * FROM ${view} LIMIT 0`);
  const measures = columns.flatMap(({ name }, index) =>
    Object.entries(MEASURES).map(
      ([measure, prefix]) => `${prefix}${quoteIdentifier(name)}) AS ${measure}${index}`,
    ),
  );
  const [totals = {}] = (await runQuery(`SELECT ${measures.join(', ')} FROM (${sample})`)).rows;
  const names = Object.keys(MEASURES);
  const rows = columns.map((column, index) => ({
    ...column,
    ...Object.fromEntries(names.map((name) => [name, totals[name + index]])),
  }));
  printResult(
    client.options,
    { ...stats, columns: rows },
    () =>
      `The stream holds ${stats.events} events in ${stats.bytes} bytes.\n\n${formatTable(['name', 'type', ...names], rows)}`,
  );
}
