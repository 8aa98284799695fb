import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { convertJob } from '../../nodes/http-source/job/convert';
import { parseHocon, toData } from '../../nodes/http-source/job/hocon';
import { GatewayError } from '../../nodes/lib/errors';
import { writeJson } from '../../nodes/lib/json/write';
import { runCli } from '../support/cli';
import { createPageHandler, useGateway } from './support';

const gateway = useGateway({ inProcess: true });
const URL = 'http://127.0.0.1:1880/a';
const createJob = (options, rest = '') => `source {\n Http {\n url = "${URL}"\n ${options}\n }\n}\n${rest}`;

test('the converted flow of a paged job runs as it is printed', async () => {
  const input = `env { parallelism = 1, job.mode = "BATCH" }
    source { Http {
      result_table_name = "people"  // a comment
      url = "${gateway.api.url}/query"
      format = "json"
      params={
       page: "\${page}"
      }
      content_field = "$.data.*"
      pageing={
       total_page_size=20
       page_field=page
       #batch_size=10
      }
      schema = { fields { id = string } }
    } }
    sink { Console {} }`;
  const { stdout, stderr } = await runCli(['convert', '-'], { input });
  expect(stderr).toContain('left out: Console');
  const flow = JSON.parse(stdout).filter(({ type }) => type !== 'debug');
  const [rows, ends] = flow[1].wires.map(([id]) => gateway.red.received(id));
  gateway.api.handler = (request) => ({ data: createPageHandler(99, 2)(request) });
  await gateway.red.deploy(flow);
  await expect.poll(() => ends[0]?.payload).toEqual({ complete: true, rows: 40, rejected: 0, pages: 20 });
  expect(rows.at(-1)).toMatchObject({ topic: 'people', payload: { id: '40' } });
});

test('the command names the line of a syntax error, and fails', async () => {
  const { code, stdout, stderr } = await runCli(['convert', '-'], { input: createJob('method "GET"') });
  expect([code, stdout, stderr]).toEqual([
    1,
    '',
    'datagate: Line 4 of the job: expected "=" or "{" after "method GET".\n',
  ]);
});

test.each([
  ['', { format: 'text', method: 'GET', mode: 'batch', once: true }],
  ['method = post\n body="{"id":1,"a":"b c"}"', { method: 'POST', body: '{"id":1,"a":"b c"}' }],
  [
    'method = POST, body = """{"n":\n${page}}""", pageing {}, format = json',
    { body: '{"n":\n${page}}', paging: { type: 'page' } },
  ],
  ['method = POST, body { id = 9007199254740993, on = true }', { body: '{"id":9007199254740993,"on":true}' }],
  [
    'method = POST, keep_params_as_form = true, params { a = 1 }, body = "{\\"b\\":2}"',
    { body: '{"b":"2","a":"1"}', headers: { 'Content-Type': 'application/x-www-form-urlencoded' } },
  ],
  ['params { a.b = 1.10 }, params { c = two words }', { params: { 'a.b': '1.10', c: 'two words' } }],
  [
    'schema.fields { a = decimal(10, 2), r { b = "array<int>" }, l = [{ c = long }] }',
    { format: 'json', schema: 'a decimal(10,2), r record<b array<int>>, l array<record<c bigint>>' },
  ],
  [
    'schema { columns = [{ name = a, type = int }] }, json_field { a = $.d[*].a }',
    { schema: 'a int', jsonField: { a: '$.d[*].a' } },
  ],
  [
    'format = json, pageing { page_field = p, start_page_number = 0, batch_size = 10 }, params { x = "p-${p}" }',
    { paging: { field: 'p', start: 0, batchSize: 10 }, params: { x: 'p-${page}' } },
  ],
  [
    'pageing { page_type = Cursor, cursor_field = c, cursor_response_field = "$.n" }, keep_page_param_as_http_param = true',
    { paging: { type: 'cursor', field: 'c', cursorPath: '$.n' }, params: { c: '${cursor}' } },
  ],
  [
    'retry = 3, retry_backoff_multiplier_ms = 100, socket_timeout_ms = 5000, enable_multi_lines = true',
    { retries: 2, backoffSeconds: 0.1, timeoutSeconds: 5, multiLines: true },
  ],
  [
    'pageing { page_type = Cursor, cursor_response_field = "$.n" }, keep_page_param_as_http_param = true, params { cursor = c1 }',
    { paging: { start: 'c1' }, params: { cursor: '${cursor}' } },
  ],
  [
    'method = POST, keep_params_as_form = on, body = "a=b%26c", pageing.total_page_size = 2',
    { body: '{"a":"b&c","page":"${page}"}' },
  ],
  ['method = POST, body = "{id: 1, tags: [a, b]}"', { body: '{"id":1,"tags":["a","b"]}' }],
  ['method = POST, body = "{"año":"1"}"', { body: '{"año":"1"}' }],
  ['method = POST, body = "{ users { id } }"', { body: '{ users { id } }' }],
  ['method = POST, body = """a\r\nb"""\r\n', { body: 'a\nb' }],
  [
    'Format = JSON, content_json = "$.d", ENABLE_MULTI_LINES = yes',
    { contentField: '$.d', multiLines: true },
  ],
  [
    'schema.fields."a.b" = int\n schema.fields { first name = string }',
    { schema: '`a.b` int, `first name` string' },
  ],
  [
    'schema { columns = [{ name = a, type = int }] [{ name = b, type = int }], columns += { name = c, type = int } }',
    { schema: 'a int, b int, c int' },
  ],
  ['params = { a = 1 } { b// why\n = x\u00a0y }', { params: { a: '1', b: 'x\u00a0y' } }],
  ['plugin_output = a, result_table_name = b', { topic: 'a' }],
  ['retry = 1000, retry_backoff_multiplier_ms = 100000', { retries: 100, backoffSeconds: 60 }],
])('converts %j', (options, config) => {
  const { sources, notes } = convertJob(createJob(options));
  expect([sources[0].config, notes]).toMatchObject([{ url: URL, ...config }, []]);
});

test.each([
  ['format = binary, binary_chunk_size = 1024', { format: 'binary', chunkBytes: 1024 }],
  [
    'format = CSV, field_delimiter = ";", schema.fields { a = int }, pageing.batch_size = 5',
    { format: 'csv', delimiter: ';', schema: 'a int', paging: { batchSize: 5 } },
  ],
  ['format = xml, content_field = "$.feed.entry"', { format: 'xml', contentField: '$.feed.entry' }],
])('converts the format in %s', (options, expected) => {
  expect(convertJob(createJob(options))).toMatchObject({ sources: [{ config: expected }], notes: [] });
});

test('treats null as unset', () => {
  const { sources, notes } = convertJob(
    createJob('pageing { total_page_size = 2 }, pageing = null, params { a = 1, b = null }, odd = null'),
  );
  const { paging, params } = sources[0].config;
  expect([paging ?? null, params, notes]).toEqual([null, { a: '1' }, []]);
});

test.each([
  ['url = ${?OTHER} # if set', { url: URL }, /Not followed: url = \$\{\?OTHER\}/],
  ['params = ${common} { a = 1 }', { params: { a: '1' } }, /Not followed: \$\{common\}/],
  [
    'params { day = "${day:2024-03-09}" }, pageing.total_page_size = ${pages:7}',
    { params: { day: '2024-03-09' }, paging: { lastPage: 7 } },
    /\$\{day\} has its default/,
  ],
  [
    'params { a = ${api.one}, b = ${api.two}, c = ${commit} }',
    { params: { a: '{{msg.api_one}}', b: '{{msg.api_two}}', c: '{{msg.job_commit}}' } },
    /not filled in/,
  ],
  ['content_field = "$.d"', { format: 'text' }, /paths are left out/],
  ['pageing.batch_size = 10', { paging: expect.not.objectContaining({ batchSize: 10 }) }, /no rows to count/],
  ['method = POST, params { a = 1 }', { params: { a: '1' } }, /keep_params_as_form/],
])('converts %j, with a note', (options, config, note) => {
  const { sources, notes } = convertJob(createJob(options));
  expect([sources[0].config, notes.join('\n')]).toMatchObject([config, expect.stringMatching(note)]);
});

test('converts a JSON job, a streaming one, and each of several sources', () => {
  const http = { plugin_name: 'Http', url: URL, poll_interval_millis: 5000 };
  const { sources } = convertJob(JSON.stringify({ env: { 'job.mode': 'STREAMING' }, source: [http, http] }));
  expect(sources).toMatchObject(Array(2).fill({ config: { mode: 'stream', pollSeconds: 5 } }));
  expect(convertJob(`Http { url = ${URL} }\nHttp { url = ${URL}2 }`).sources[1].config.url).toBe(`${URL}2`);
});

test('follows no include, and leaves Node-RED no variable to expand', () => {
  const { sources, notes } = convertJob(
    createJob(
      'params { a = ${HOME}, b = "$(PATH)", c = x${?USER} }, odd = 1',
      'include file("package.json")',
    ),
  );
  expect(sources[0].config.params).toEqual({ a: '{{msg.HOME}}', b: '{{msg.PATH}}', c: 'x{{msg.USER}}' });
  expect(notes.join('\n')).toMatch(
    /Not followed: include file.*no counterpart: odd.*\$\{HOME\} is not filled in/s,
  );
});

test('converts an Authorization header into credentials', () => {
  const [{ config, credentials }] = convertJob(
    createJob('headers { Authorization = "Basic bWU6cDp3" }'),
  ).sources;
  expect([config.auth, config.headers, credentials]).toEqual([
    'basic',
    {},
    { username: 'me', password: 'p:w' },
  ]);
});

test.each([
  ['headers { Authorization = "Token abc" }', ({ headers }) => headers.authorization, 'Token abc'],
  ['headers { X-Api-Key = abc }', ({ headers }) => headers['x-api-key'], 'abc'],
  ['params { access_token = abc, author = me }', ({ url }) => url, '/items?author=me&access_token=abc'],
  [
    `headers { Authorization = "Basic ${btoa('me:${PATH}')}" }`,
    ({ headers }) => atob(headers.authorization.slice(6)),
    'me:${PATH}',
  ],
])('sends %s as written, from credentials', async (options, sent, expected) => {
  const [{ config, credentials }] = convertJob(createJob(options)).sources;
  expect(JSON.stringify(config)).not.toMatch(/abc|Basic/);
  const { requests } = await gateway.read({ ...config, credentials, url: '/items', once: false }, () => []);
  expect(sent(requests[0])).toBe(expected);
});

test('accepts a job of exactly 256 KB, and one nested 64 levels deep', () => {
  const largest = createJob('').padEnd(256 * 1024);
  expect(convertJob(largest).sources).toHaveLength(1);
  expect(() => convertJob(`${largest.slice(0, -2)}#é`)).toThrow(/larger than 256 KB/);
  const nested = (levels) => createJob('', 'a {'.repeat(levels) + '}'.repeat(levels));
  expect(convertJob(nested(64)).sources).toHaveLength(1);
  expect(() => convertJob(nested(65))).toThrow(/nested more than 64/);
});

test.each([
  [createJob('params { a = 1 b = 2 }'), /Line 4 .*comma or a new line before "b ="/],
  [createJob('schema = ${shared.schema}'), /schema must be a block/],
  [createJob('pageing = ${shared.pageing}'), /pageing must be a block/],
  [createJob('pageing.page_type = Offset'), /pagenumber or cursor, not Offset/],
  [
    createJob('pageing { start_page_number = 5, total_page_size = 2 }'),
    /lastPage 2 is less than the first page number, 5/,
  ],
  [createJob('enable_multi_lines = ture'), /true or false, not ture/],
  [createJob('', 'env { job.mode = stream }'), /batch or streaming, not stream/],
  ['sink { Http {} }', /no Http source/],
  [createJob('format = avro'), /text or binary, not avro/],
  [createJob('schema { fields { a = whatever } }'), /"whatever" is not a type/],
  ['a {'.repeat(10_000), /nested more than 64/],
  ['#'.repeat(2 ** 21), /larger than 256 KB/],
])('rejects job %#', (text, cause) => expect(() => convertJob(text)).toThrow(cause));

test('converts the largest body whose text is never closed', { timeout: 10_000 }, () => {
  const body = `{${'\\"'.repeat(130_000)} `;
  const { sources } = convertJob(
    createJob(`method = POST, pageing.total_page_size = 2, body = """${body}"""`),
  );
  expect(sources[0].config.body).toBe(body);
});

test('reads any JSON object as JSON does', async () => {
  const agrees = (value, spaces) => {
    const text = JSON.stringify(value, null, spaces);
    expect(JSON.parse(writeJson(toData(parseHocon(text).root)))).toEqual(JSON.parse(text));
  };
  await fc.assert(fc.property(fc.dictionary(fc.string(), fc.jsonValue()), fc.nat(1), agrees), {
    seed: 5,
    numRuns: 500,
  });
});

test('gives a flow or a clear error for any text', async () => {
  const pieces =
    '{ } [ ] = : , " """ \\ \n # ${a} ${?a} ${a:1} += keep_params_as_form true headers 1 null x include __proto__ schema.fields pageing params body method POST json_field'.split(
      ' ',
    );
  const converts = (parts) => {
    try {
      convertJob(createJob(parts.join(' ')));
    } catch (error) {
      expect(error).toBeInstanceOf(GatewayError);
    }
  };
  await fc.assert(fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 9 }), converts), {
    seed: 5,
    numRuns: 3000,
  });
});
