// The PostgreSQL protocol against the HTTP JSON route, both read by a Node.js client into row objects.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { connectClient, startPostgresCatalog } from '../stream-view-format/postgres/support';
import { BATCH_SIZE, formatJsonLine, formatSchema, generateBatches, VARIANTS } from './history/workload';
import { measureMedians, measureSeconds } from './measure';

const BATCH_COUNT = Math.ceil(100 * Number(process.env.BENCH_SCALE ?? 1));
const ROW_COUNT = BATCH_COUNT * BATCH_SIZE;
const TIMESTAMPTZ_OID = 1184;

export default async function runBenchmark(report) {
  const { red, api, port } = await startPostgresCatalog();
  try {
    await api.create('sensors');
    await api.view('sensors', 'history', 'json', formatSchema(VARIANTS.regular));
    for (const body of generateBatches(VARIANTS.regular, formatJsonLine).take(BATCH_COUNT))
      await api.upload('sensors', body, 'application/x-ndjson');
    const database = await connectClient(port);
    // A time stays a string, as it does in JSON.
    database.setTypeParser(TIMESTAMPTZ_OID, String);

    const queryByHttp = async (query, params) => {
      const sending = request(`${red.url}/v3/namespaces/default/query`, { method: 'POST' });
      const [response] = await once(sending.end(JSON.stringify({ query, params })), 'response');
      return (await json(response)) as any;
    };
    const queryByPostgres = (query, params) => database.query(query, params);
    const timeBoth = (runCount, expectedRowCount, query, params?) =>
      measureMedians(
        runCount,
        [queryByPostgres, queryByHttp].map(
          (runQuery) => () =>
            measureSeconds(async () =>
              assert.equal((await runQuery(query, params)).rows.length, expectedRowCount),
            ),
        ),
      );

    const [postgresSeconds, httpSeconds] = await timeBoth(
      3,
      ROW_COUNT,
      'SELECT * FROM stream_sensors_view_history',
    );
    report({
      work: `Read ${ROW_COUNT.toLocaleString('en-US')} rows`,
      unit: 'rows/s',
      ours: ROW_COUNT / postgresSeconds,
      baseline: ROW_COUNT / httpSeconds,
      against: 'HTTP JSON',
      atLeast: 1,
    });
    for (const [name, condition, params] of [
      ['A small query', 'i32 = 1'],
      ['A small query with a parameter', 'i32 = $1', [1]],
    ]) {
      const [postgres, http] = await timeBoth(
        301,
        1,
        `SELECT i32, name FROM stream_air_view_readings WHERE ${String(condition)}`,
        params,
      );
      report({ work: name, unit: 'ms', ours: 1000 * postgres, baseline: 1000 * http, against: 'HTTP JSON' });
      report({
        work: `${String(name)}: time added to HTTP's`,
        unit: 'ms',
        ours: 1000 * (postgres - http),
        atMost: 1,
      });
    }
    await database.end();
  } finally {
    await red.stop();
  }
}
