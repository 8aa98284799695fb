import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import type { Fields } from '../../../nodes/lib/json/objects';
import { parseJson } from '../../../nodes/lib/json/parse';
import { escapeControlCharacters, formatTable } from '../../output';
import type { CatalogClient } from './catalog-client';
import type { CommandTree } from './command-tree';

export interface QueryResponse {
  columns: { name: string; type: string }[];
  rows: Fields[];
  warnings: { message: string }[];
}

export function addQueryCommand(commands: CommandTree): void {
  const execute: Command = commands
    .addCommand('execute <sql>', 'run one read-only SQL statement', (client, sql) =>
      runQuery(client, sql, execute.opts()),
    )
    .option('--params <json>', 'values for $1, $2… as an array, or for $name as an object')
    .option('--engine <name>', 'duckdb or trino')
    .option('--csv', 'print CSV')
    .option('--no-escape-formulas', 'in CSV, put no apostrophe before text that a spreadsheet would run');
}

async function runQuery(
  client: CatalogClient,
  query: string,
  options: { params?: string; engine?: string; csv?: boolean; escapeFormulas: boolean },
): Promise<void> {
  const params = options.params === undefined ? undefined : parseJson(options.params);
  const json = {
    query,
    params,
    engine: options.engine,
    escapeFormulas: options.escapeFormulas,
    format: options.csv ? 'csv' : 'json',
  };
  if (options.csv || client.options.json) {
    const response = await client.request('POST', client.getNamespacePath('query'), { json });
    await pipeline(response, process.stdout, { end: false });
    const warnings = response.headers['x-datagate-warnings'];
    if (warnings) console.error(`Warning: events that could not be parsed completely: ${String(warnings)}`);
    if (!options.csv) console.log();
    return;
  }
  const { columns, rows, warnings } = await client.requestJson<QueryResponse>(
    'POST',
    client.getNamespacePath('query'),
    { json },
  );
  console.log(
    formatTable(
      columns.map(({ name }) => name),
      rows,
    ),
  );
  for (const { message } of warnings) console.error(`Warning: ${escapeControlCharacters(message)}`);
}
