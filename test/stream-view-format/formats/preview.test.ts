import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startNodeRed } from '../../support/node-red';

const password = hashSync('secret', 4);
const users = [
  { username: 'admin', password, permissions: '*' },
  { username: 'guest', password, permissions: 'read' },
];
const tokens = {};
let red;

beforeAll(async () => {
  red = await startNodeRed({
    flow: [{ id: 'catalog', type: 'stream-catalog', namespace: 'plant', formatsDir: 'mine' }],
    settings: { adminAuth: { type: 'credentials', users } },
  });
  for (const { username, permissions } of users) {
    const json = {
      client_id: 'node-red-admin',
      grant_type: 'password',
      scope: permissions,
      username,
      password: 'secret',
    };
    tokens[username] = (await red.request('/auth/token', { json })).json.access_token;
  }
});
afterAll(() => red?.stop());

function postRequest(route, json, user = 'admin') {
  const headers = { authorization: `Bearer ${tokens[user]}` };
  return red.request(`/datagate/stream-view-format/${route}`, {
    json: { format: { name: 'text' }, ...json },
    headers,
  });
}

describe("the dialog's suggestion", () => {
  it.each([
    [
      '{"id":1,"at":"2024-02-03T04:05:06Z"}\n{"id":2,"t":1.5}',
      'json',
      'id bigint, at timestamp, t double',
      {},
    ],
    ['h - - [03/Feb/2024:04:05:06 +0000] "GET /" 200 1', 'clf', '', {}],
    ['Feb  3 04:05:06 gw cron[7]: hi', 'syslog', '', {}],
    [
      'Zip\tOn\tBig\n08123\ttrue\t0.12345678901234567891',
      'tsv',
      'zip string, on boolean, big decimal',
      { header: 'true' },
    ],
    ['a,1,2.0\nb,2,3.0', 'csv', 'column_1 string, column_2 bigint, column_3 double', {}],
    ['a,1', 'csv', 'column_1 string, column_2 bigint', {}],
    [
      '2024-02-03 04:05:06,123 [main] INFO up\n2024-02-03 04:05:07,001 [io] ERROR down',
      'grok',
      'time timestamp, source string, level string, message string',
      { pattern: expect.any(String) },
    ],
    ['id;level\n1;20,0\n2;21,0', 'csv', 'id bigint, level double', { header: 'true' }],
    ['{"t":20.0}\n{"t":21.0}', 'json', 't double', {}],
    ['day,price\n,EUR\n2025-03-03,€5', 'csv', 'day date, price bigint', { header: 'true' }],
    ['just some words\nand more', 'text', '', {}],
  ])('for %j is %s, which reads it', async (sample, name, schema, settings) => {
    const format = (await postRequest('suggest', { sample })).json;
    expect(format).toEqual({ name, schema, settings });
    const { events } = (await postRequest('preview', { sample, format })).json;
    expect(events.at(-1)).toMatchObject({ rows: [expect.any(Array)], error: null });
  });

  it.each([
    ['site,level\na,1.5\nb,oops\nc,2', 'site string, level double'],
    ['{"level":1.5}\n{"level":"oops"}\n{"level":2}', 'level double'],
  ])('keeps a column of %j numeric, and previews its invalid cell as a failure', async (sample, schema) => {
    const format = (await postRequest('suggest', { sample })).json;
    expect(format.schema).toBe(schema);
    const { events } = (await postRequest('preview', { sample, format })).json;
    expect(events.flatMap(({ error }) => error ?? [])).toEqual([expect.stringContaining('"oops"')]);
  });

  it('names an ambiguous number, unless the sample or a setting resolves it', async () => {
    const suggest = async (sample, settings = {}) =>
      (await postRequest('suggest', { sample, format: { name: 'csv', settings } })).json;
    expect(await suggest('a;b\nx;1.234')).toMatchObject({
      schema: 'a string, b double',
      ambiguousNumber: '1.234',
    });
    expect(await suggest('a;b\nx;1.234\ny;0.5')).not.toHaveProperty('ambiguousNumber');
    expect(await suggest('a;b\nx;1.234', { decimal: ',' })).toEqual({
      name: 'csv',
      schema: 'a string, b bigint',
      settings: { header: 'true', decimal: ',' },
    });
  });

  it("replaces a suggested pattern, and keeps the user's", async () => {
    const format = (await postRequest('suggest', { sample: '2025-03-03 10:00:00 [main] INFO up' })).json;
    expect(format.name).toBe('grok');
    expect((await postRequest('suggest', { sample: 'a,b\n1,2', format })).json.name).toBe('csv');
    const settings = { pattern: '%{INT:n}' };
    expect(
      (await postRequest('suggest', { sample: 'a,1', format: { name: 'grok', settings } })).json,
    ).toEqual({ name: 'grok', schema: 'n bigint', settings });
  });

  it('keeps a recipe, and returns the schema of its result', async () => {
    const format = {
      name: 'wrangler',
      settings: { recipe: "split-to-columns :body ' '; drop :body; set-headers :tank,:level" },
    };
    expect((await postRequest('suggest', { sample: 'A 1.5\nB 2', format })).json).toEqual({
      ...format,
      schema: 'tank string, level double',
    });
  });

  it("takes a stored Avro event's own schema, and reads its escaped bytes", async () => {
    const schema = JSON.stringify({ type: 'record', name: 'r', fields: [{ name: 'n', type: 'int' }] });
    const sample = [{ body: '\\x80\\x01', headers: { schema } }];
    const format = (await postRequest('suggest', { sample })).json;
    expect((await postRequest('preview', { sample, format })).json.events[0].rows).toEqual([[64]]);
  });
});

describe("the dialog's preview", () => {
  it('needs permission to write', async () => {
    expect((await postRequest('preview', { sample: 'a' }, 'guest')).status).toBeOneOf([401, 403]);
  });

  it("finds plugins in the chosen catalog's directory, and times out an infinite loop", async () => {
    const directory = join(red.userDir, 'mine/endless');
    mkdirSync(directory, { recursive: true });
    writeFileSync(
      join(directory, 'format.json'),
      '{"name":"endless","description":"Hangs on x.","schema":"v string"}',
    );
    writeFileSync(
      join(directory, 'index.js'),
      'exports.create = () => ({ parse({ text }) { while (text === "x"); return { v: text }; } });',
    );
    const request = { format: { name: 'endless' }, sample: 'x\ny' };
    expect((await postRequest('preview', request)).json.problem).toContain('no format "endless"');
    expect((await postRequest('preview', { ...request, catalog: 'catalog' })).json.events).toMatchObject([
      { rows: [], error: expect.stringContaining('took longer') },
      { rows: [['y']], error: null },
    ]);
  });

  it.each([
    ['pasted text', 'Málaga'],
    ['a stored event', [{ body: 'M\\xE1laga', headers: {} }]],
  ])('shows %s correctly with the setting charset', async (_description, sample) => {
    const format = { name: 'text', settings: { charset: 'windows-1252' } };
    expect((await postRequest('preview', { sample, format })).json.events).toEqual([
      { body: 'Málaga', rows: [['Málaga']], error: null },
    ]);
  });

  it('names the invalid property of a request', async () => {
    const { status, json } = await postRequest('preview', { sample: [{ body: 1 }] });
    expect([status, json.error.message]).toEqual([
      400,
      expect.stringContaining('"sample[0].body" must be string'),
    ]);
  });

  it('rejects a sample over 256 KB', async () => {
    expect((await postRequest('preview', { sample: 'a\n'.repeat(200_000) })).json.problem).toContain(
      '256 KB',
    );
  });
});
