import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { GatewayError } from '../../../nodes/lib/errors';
import { prepareStatement } from '../../../nodes/stream-view-format/lake/trino/statement';
import { range } from '../../kps-store/support';
import { startNodeRed } from '../../support/node-red';
import { CATALOG, client } from '../support';

describe('a statement for Trino', () => {
  const toTrinoSql = (sql, params = '[]') => prepareStatement(sql, params).sql.replace(/ +/g, ' ').trim();

  it.each([
    'DROP TABLE t',
    '/* SELECT */ DELETE FROM t',
    '-- SELECT\rINSERT INTO t SELECT 1',
    'SELECT 1; DROP TABLE t',
    'EXPLAIN ANALYZE INSERT INTO t SELECT 1',
    `CALL system.runtime.kill_query('x')`,
    `EXECUTE IMMEDIATE 'DROP TABLE t'`,
    `SELECT * FROM TABLE/**/(pg.system.query('DELETE FROM t'))`,
    'SELECT "$path" FROM t',
    'WITH SESSION a = 1 SELECT 1',
    'SHOW TABLES FROM other',
    'DESCRIBE other.t',
    '',
  ])('is rejected: %j', (sql) => {
    expect(() => toTrinoSql(sql)).toThrow(expect.objectContaining({ code: 'sql_not_allowed' }));
  });

  it('gets its parameters as literals, outside text and comments only', () => {
    expect(toTrinoSql(`SELECT '?', "a?" -- ?\n, 1-?, ?;`, `[-1,"it's"]`)).toBe(
      `SELECT '?', "a?" \n, 1- -1 , 'it''s'`,
    );
    expect(toTrinoSql('SELECT $a, $b', '{"a":[0.5,null],"b":18446744073709551615}')).toBe(
      `SELECT ARRAY[5e-1,null] , DECIMAL '18446744073709551615'`,
    );
    expect(() => toTrinoSql('SELECT ?')).toThrow('no value for $1');
    expect(() => toTrinoSql('SELECT 1', '[1]')).toThrow('has 0 parameters');
  });

  it('is rejected or stays one query, whatever its text and parameters', async () => {
    const pieces = ["'", '"', '--', '/*', '*/', '*', '/', '-', '\n', ';', ' ', '$1', 'SELECT', 'DROP', '('];
    const fragment = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(''));
    const property = fc.property(fragment, fragment, (suffix, value) => {
      let sql;
      try {
        sql = prepareStatement(`SELECT $1 ${suffix}`, JSON.stringify([value])).sql;
      } catch (error) {
        expect(error).toBeInstanceOf(GatewayError);
        return;
      }
      expect(prepareStatement(sql, '[]').sql.trimEnd()).toBe(sql.trimEnd());
    });
    await fc.assert(property, { seed: 1, numRuns: 3000 });
  });
});

describe('a mock Trino', () => {
  const columns = [{ name: 'a', type: 'varchar', typeSignature: { rawType: 'varchar', arguments: [] } }];
  const ROW = { columns, data: [['x']] };
  const REPLACED = {
    error: { message: 'File is gone', errorName: 'HIVE_FILE_NOT_FOUND', errorType: 'EXTERNAL' },
  };

  const requests: any[] = [];
  let respond, trino, otherServer, red;

  async function startServer(name) {
    const server = createServer((req, res) => {
      void text(req).then(async (body) => {
        requests.push({ name, method: req.method, authorization: req.headers.authorization, body });
        const { status = 200, headers, ...response } = await respond(req, body);
        res.writeHead(status, headers).end(JSON.stringify({ id: 'q', ...response }));
      });
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return Object.assign(server, { url: `http://127.0.0.1:${(server.address() as any).port}` });
  }

  const runQuery = (sql = 'SHOW TABLES', namespace?) =>
    client(red, namespace).call('POST', '/query', { json: { query: sql, engine: 'trino' } });
  const column = { name: 'n', type: 'integer', typeSignature: { rawType: 'integer', arguments: [] } };

  beforeAll(async () => {
    [trino, otherServer] = [await startServer('trino'), await startServer('otherServer')];
    const credentials = { trinoUser: 'ana', trinoPassword: 'secret' };
    red = await startNodeRed({
      flow: [
        { ...CATALOG, trinoUrl: trino.url, queryTimeoutSeconds: 80, credentials },
        { ...CATALOG, id: 'short-catalog', namespace: 'short', trinoUrl: trino.url, queryTimeoutSeconds: 1 },
      ],
    });
  });
  beforeEach(() => void (requests.length = 0));
  afterAll(async () => {
    await red.stop();
    for (const server of [trino, otherServer]) server.close();
  });

  it.each([
    ['a next address', () => ({ nextUri: `${otherServer.url}/v1/next` })],
    ['a redirect', () => ({ status: 307, headers: { location: `${otherServer.url}/v1/statement` } })],
  ])('cannot redirect the credentials with %s', async (_name, response) => {
    respond = response;
    expect((await runQuery()).status).toBe(503);
    expect(requests).toMatchObject([{ name: 'trino', authorization: `Basic ${btoa('ana:secret')}` }]);
  });

  it('never receives a statement that writes', async () => {
    expect((await runQuery('DROP TABLE stream_x')).json.error.code).toBe('sql_not_allowed');
    expect(requests).toEqual([]);
  });

  it('has a 401 explained', async () => {
    respond = () => ({ status: 401 });
    expect((await runQuery()).json.error.message).toContain('rejected the credentials');
  });

  it('is retried after a 503 or a replaced file', async () => {
    const responses = [
      { status: 503 },
      { columns: [column], data: [[1]], nextUri: `${trino.url}/v1/next` },
      { error: { message: 'Malformed Parquet file', errorName: 'HIVE_BAD_DATA', errorType: 'EXTERNAL' } },
      { columns: [column], data: [[1], [2]] },
    ];
    respond = () => responses.shift();
    expect((await runQuery()).json.rows).toEqual([{ n: 1 }, { n: 2 }]);
  });

  it('is retried no sooner than its Retry-After header asks', async () => {
    const requestTimes: number[] = [];
    respond = () =>
      requestTimes.push(performance.now()) === 1 ? { status: 429, headers: { 'retry-after': '1' } } : ROW;
    expect((await runQuery()).json.rows).toEqual([{ a: 'x' }]);
    expect(requestTimes[1] - requestTimes[0]).toBeGreaterThan(990);
  });

  it('cannot delay a query past its timeout with Retry-After', async () => {
    respond = () => ({ status: 429, headers: { 'retry-after': '9999999999' } });
    expect((await runQuery('SHOW TABLES', 'short')).json.error.code).toBe('query_timeout');
    expect(requests).toHaveLength(1);
  });

  it('runs 8 queries at once, and lets 128 run or wait', async () => {
    let [requestCount, release] = [0, (_?) => {}];
    const released = new Promise((resolve) => (release = resolve));
    respond = () => (requestCount++, released.then(() => ROW));
    const statuses: number[] = [];
    const all = range(200, async () => statuses.push((await runQuery()).status));
    await expect.poll(() => [requestCount, statuses]).toEqual([8, Array(72).fill(429)]);
    release();
    await Promise.all(all);
    expect(statuses.slice(72)).toEqual(Array(128).fill(200));
  });

  it('takes a statement of 100,000 characters', async () => {
    respond = () => ROW;
    expect((await runQuery('SHOW TABLES'.padEnd(100_000))).status).toBe(200);
    expect((await runQuery('SHOW TABLES'.padEnd(900_000))).json.error.message).toContain('100000 characters');
  });

  it.each([
    [4, 200],
    [Infinity, 503],
  ])('tries a query five times: after %d replaced files it responds with %i', async (failures, status) => {
    let requestCount = 0;
    respond = () => (++requestCount > failures ? ROW : REPLACED);
    expect([(await runQuery()).status, requestCount]).toEqual([status, 5]);
  });

  it.each([
    [3.9, { rows: [{ a: 'x' }] }],
    [12, { error: { message: 'Trino: File is gone' } }],
  ])(
    'repeats a query until 4 MB have arrived, and never returns part of one: %d MB',
    async (megabytes, json) => {
      const responses = [
        { columns, data: [['y'.repeat(megabytes * 2 ** 20)]], nextUri: `${trino.url}/v1/next` },
        REPLACED,
        ROW,
      ];
      respond = ({ method }) => (method === 'DELETE' ? {} : responses.shift());
      expect((await runQuery()).json).toMatchObject(json);
    },
  );

  it('receives a cancellation when a query times out', async () => {
    respond = () => ({ nextUri: `${trino.url}/v1/next` });
    expect((await runQuery('SHOW TABLES', 'short')).json.error.code).toBe('query_timeout');
    await expect.poll(() => requests.some(({ method }) => method === 'DELETE')).toBe(true);
  });
});
