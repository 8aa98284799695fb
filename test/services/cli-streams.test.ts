import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { hashSync } from 'bcryptjs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseFormatArguments, parseTimeRange } from '../../cli/commands/streams/arguments';
import { startApi } from '../http-source/api';
import { runCli } from '../support/cli';
import { startNodeRed } from '../support/node-red';

const CATALOG = { id: 'catalog', type: 'stream-catalog' };

let red;
beforeAll(async () => (red = await startNodeRed({ flow: [CATALOG] })));
afterAll(() => red.stop());

/** Runs a line as a shell would split it, and expects it to succeed. */
async function run(line, options = {}) {
  const words = line.match(/"[^"]*"|\S+/g).map((word) => word.replace(/^"|"$/g, ''));
  const result = await runCli(['--url', red.url, ...words], { cwd: red.userDir, ...options });
  expect(result).toMatchObject({ code: 0 });
  return result;
}

const parseTable = ({ stdout }) =>
  stdout
    .trim()
    .split('\n')
    .toSpliced(1, 1)
    .map((line) => line.trim().split(/ {2,}/));
const runJson = async (line, options?) => JSON.parse((await run(`--json ${line}`, options)).stdout);

test("the original's sample session runs command for command", async () => {
  await run('create stream stream1');
  await run('send stream stream1 "a,b,c"');
  await run('send stream stream1 "d,e,f"');
  expect(parseTable(await run('execute "select * from stream_stream1"'))).toEqual([
    ['body'],
    ['a,b,c'],
    ['d,e,f'],
  ]);

  await run('create stream-view stream1 view1 format csv "ticker string, num_traded int, price double"');
  const typed = await run('execute "select * from stream_stream1_view_view1"');
  expect(parseTable(typed)).toEqual([
    ['ticker', 'num_traded', 'price'],
    ['a', 'NULL', 'NULL'],
    ['d', 'NULL', 'NULL'],
  ]);
  expect(typed.stderr).toMatch(/Warning: .* 2 lost a value/);

  await run('create stream-view stream1 view2 format csv "drop=num_traded"');
  expect(parseTable(await run('execute "select * from stream_stream1_view_view2"'))[0]).toEqual([
    'ticker',
    'price',
  ]);

  // The sample has letters in number columns, which only on_error=text prints.
  await run(
    'create stream-view stream1 view1 format csv "ticker string, num_traded int, price double" "on_error=text"',
  );
  expect(parseTable(await run('execute "select * from stream_stream1_view_view1"')).slice(1)).toEqual([
    ['a', 'b', 'c'],
    ['d', 'e', 'f'],
  ]);
  await run('create stream-view stream1 view2 format csv "drop=num_traded on_error=text"');
  expect(parseTable(await run('execute "select * from stream_stream1_view_view2"'))).toEqual([
    ['ticker', 'price'],
    ['a', 'c'],
    ['d', 'f'],
  ]);
});

test('a stream goes from a file to statistics, and is emptied and deleted', async () => {
  writeFileSync(join(red.userDir, 'rows.jsonl.gz'), gzipSync('{"n":9007199254740993}\n{"n":1}\n'));
  await run('create stream rows');
  await run('set stream format rows json "n long"');
  await run('set stream ttl rows 3600');
  expect(await runJson('load stream rows rows.jsonl.gz')).toEqual({ ok: true, events: 2 });
  await run('load stream rows -', { input: '{"n":1}' });
  expect(parseTable(await run('describe stream rows'))).toContainEqual(['ttl', '3600 seconds']);
  expect(await runJson('get stream rows -5m +10m 2')).toHaveLength(2);
  expect(
    parseTable(await run('get stream-stats rows start -5m'))
      .at(-1)
      .slice(2),
  ).toEqual(['3', '2', '1', '9007199254740993']);
  expect((await run('execute "select n from stream_rows where n > $1" --params [1] --csv')).stdout).toBe(
    'n\r\n9007199254740993\r\n',
  );
  await run('truncate stream rows');
  expect(await runJson('get stream rows')).toEqual([]);
  await run('delete stream rows');
  expect((await run('list streams')).stdout).not.toContain('rows');
});

test('views and formats are listed and described', async () => {
  await run('create stream web');
  await run('create stream-view web hits format clf');
  expect(parseTable(await run('list stream-views web'))[1].slice(0, 3)).toEqual(['web', 'hits', 'clf']);
  expect((await run('describe stream-view web hits')).stdout).toContain('status int');
  await run('delete stream-view web hits');
  expect((await run('list formats')).stdout).toMatch(/grok +built-in/);
  expect((await run('describe format clf')).stdout).toContain('remote_host string');
});

test('control characters in stored text are escaped', async () => {
  expect((await run(`execute "select chr(27) || '[2J' as t"`)).stdout).toContain('\\u001b[2J');
});

test('--no-escape-formulas prints CSV text unchanged', async () => {
  expect((await run(`execute "select '=1' as t" --csv`)).stdout).toBe("t\r\n'=1\r\n");
  expect((await run(`execute "select '=1' as t" --csv --no-escape-formulas`)).stdout).toBe('t\r\n=1\r\n');
});

test('exit codes tell failures apart', async () => {
  const getExitCode = async (...args) => (await runCli(['--url', red.url, ...args])).code;
  expect(await getExitCode('--help')).toBe(0);
  expect(await runCli(['--url', red.url, 'describe', 'stream', 'absent'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('absent'),
  });
  expect(await getExitCode('load', 'stream', 'web', 'no-such-file')).toBe(1);
  expect(await getExitCode('create', 'stream')).toBe(2);
  expect(await getExitCode('get', 'stream', 'web', 'yesterday')).toBe(2);
});

test.each([
  [['delete', 'stream-view', 'target', '..'], 'Invalid view name ".."'],
  [['delete', 'stream-view', 'target', ''], 'Invalid view name ""'],
  [['truncate', 'stream', '.'], 'Invalid stream name "."'],
  [['--namespace', '..', 'delete', 'stream', 'target'], 'Invalid namespace name ".."'],
  [['kps', 'clear', '..'], 'Invalid alias ".."'],
  [['describe', 'format', '..'], 'cannot be names in a URL'],
])('%j is a usage error and sends no request', async (args, message) => {
  let requestCount = 0;
  const api = await startApi((_, res) => void (requestCount++, res.end()));
  const result = await runCli(['--url', api.url, ...args]).finally(() => api.close());
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(requestCount).toBe(0);
});

const pass = hashSync('secret', 4);
test.each([
  ['httpNodeAuth', { user: 'ann', pass }],
  ['adminAuth', { type: 'credentials', users: [{ username: 'ann', password: pass, permissions: 'read' }] }],
])('--user logs in to %s', async (name, value) => {
  const protectedRed = await startNodeRed({ settings: { [name]: value }, flow: [CATALOG] });
  const getExitCode = async (DATAGATE_PASSWORD) =>
    (
      await runCli(['--url', protectedRed.url, '--user', 'ann', 'list', 'formats'], {
        env: { DATAGATE_PASSWORD },
      })
    ).code;
  try {
    expect([await getExitCode('secret'), await getExitCode('wrong')]).toEqual([0, 4]);
  } finally {
    await protectedRed.stop();
  }
  expect(await getExitCode('secret')).toBe(3);
});

test('settings may hold spaces, and offsets count from the start', () => {
  expect(parseFormatArguments(['grok', 'pattern=%{INT:a} ms drop=b']).settings).toEqual({
    pattern: '%{INT:a} ms',
    drop: 'b',
  });
  expect(parseFormatArguments(['grok', `pattern='a=%{INT:a} b=1' x=`]).settings).toEqual({
    pattern: 'a=%{INT:a} b=1',
    x: '',
  });
  expect(() => parseFormatArguments(['csv', 'a', 'int'])).toThrow(/quotes/);
  expect(parseTimeRange('1000', '+2s')).toEqual({ start: 1000, end: 3000 });
});

test('an interrupted response is reported as a failure', async () => {
  const api = await startApi((_, res) => void res.write('[{"name":', () => res.destroy()));
  const result = await runCli(['--url', api.url, 'list', 'streams']).finally(() => api.close());
  expect(result).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/connection was reset/),
  });
});
