import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { createTempDirectory, startNodeRed } from '../../support/node-red';
import { client } from '../support';
import { createLakeCatalog, readLake, setClockOffset } from './support';

export const getTableName = (stream) => `stream_${stream}_view_v`;

/** Starts a Node-RED that publishes to a new lake, and stops it after the test file. */
export async function startPublisher() {
  const scratch = createTempDirectory();
  const lake = join(scratch, 'lake');
  const flow = [
    createLakeCatalog(lake),
    { id: 'in', type: 'stream-view-format', catalog: 'catalog', stream: 'flow' },
  ];
  const red = await startNodeRed({ flow, env: setClockOffset(scratch, 0) });
  const api = client(red);
  afterAll(async () => {
    await red.stop();
    rmSync(scratch, { recursive: true });
  });

  const queryTable = (stream, sql) => readLake(lake, getTableName(stream), sql);
  const countRows = async (stream) =>
    (
      await queryTable(
        stream,
        'SELECT count(*)::INT AS rows, count(DISTINCT n)::INT AS distinct_count FROM t',
      )
    )[0];
  const findProgressFile = (stream) => {
    const directory = join(lake, 'default', getTableName(stream), '_progress');
    return join(
      directory,
      readdirSync(directory).find((name) => name.endsWith('.json'))!,
    );
  };
  return {
    scratch,
    lake,
    flow,
    red,
    api,
    queryTable,
    countRows,
    findProgressFile,
    createNumberStream: async (stream, target = api, properties?) => {
      await target.create(stream, properties);
      await target.view(stream, 'v', 'csv', 'n int, word string');
    },
    waitForRowCount: (stream, rows) =>
      expect.poll(() => countRows(stream)).toEqual({ rows, distinct_count: rows }),
    waitForProgress: (stream, last) =>
      expect.poll(() => JSON.parse(readFileSync(findProgressFile(stream), 'utf8')).last).toBe(last),
  };
}
