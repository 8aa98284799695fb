import { describe, expect, onTestFinished, test } from 'vitest';
import { READABLE_APIS, ROWS, UNREADABLE_APIS } from './api-shapes';
import { createResponse, startApi } from './api';
import { createIdRows, useGateway } from './support';

// Each token is its holder's one permission.
const settings = `{ adminAuth: { type: 'credentials', users: [], tokens: async (token) => ({ username: token, permissions: token }) } }`;
const gateway = useGateway({ settings, env: { FROM_ENV: 'from-the-environment' } });

function requestPreview(config, extraProperties = {}, token = 'flows.write') {
  const json = { id: 'src', config: { url: `${gateway.api.url}/items`, ...config }, ...extraProperties };
  return gateway.red.request('/datagate/http-source/preview', {
    json,
    headers: { authorization: `Bearer ${token}` },
  });
}

test.each(['read', 'datagate.write'])('is denied to a user with the permission %s', async (token) => {
  await gateway.deploy({}, () => []);
  expect([(await requestPreview({}, {}, token)).status, gateway.api.requests]).toEqual([401, []]);
});

test('suggests the row path and schema, keeps every digit, and sends no message', async () => {
  await gateway.deploy(
    {},
    () => '{"tags":[{"a":1},{"a":2}],"result":{"items":[{"id":9007199254740993,"on":"2024-03-09","v":1.5}]}}',
  );
  const { json, text } = await requestPreview({});
  expect(text).toContain('"id":9007199254740993,');
  expect(json).toMatchObject({
    total: 1,
    rows: [{ on: '2024-03-09', v: 1.5 }],
    suggestion: { contentField: '$.result.items', schema: 'id bigint, on date, v double' },
  });
  expect(gateway.api.requests.map(({ url }) => url).filter((url) => !url.includes('?'))).toEqual(['/items']);
  expect(gateway.red.received('rows')).toEqual([]);
});

test.each([
  [{ format: 'csv', schema: 'id int' }, 'id;name\n1;a\n2;b', { rows: [{ id: 1 }, { id: 2 }] }],
  [
    { format: 'xml' },
    '<list><row id="1"/><row id="2"/></list>',
    { rows: [{ '@id': '1' }, { '@id': '2' }], suggestion: { contentField: '$.list.row' } },
  ],
  [{ format: 'binary' }, 'secret', { rows: [{ data: '(6 bytes)', relativePath: 'items', partIndex: 0 }] }],
])('shows the rows of %j', async (config, body, expected) => {
  gateway.api.handler = () => body;
  expect((await requestPreview(config)).json).toMatchObject(expected);
});

test.each(READABLE_APIS)(
  'suggests settings that read every row of: $name',
  async ({ query = '', paging, respond }) => {
    gateway.api.handler = respond;
    const url = `${gateway.api.url}/items${query}`;
    const { json } = await requestPreview({ url });
    expect(json.suggestion.paging).toEqual(paging);
    expect(json).toMatchObject({ rejected: 0, rows: ROWS.slice(0, Math.min(json.total, 20)) });
    expect(json.notice).toBeUndefined();
    const { rows, end, errors } = await gateway.read({ url, ...json.suggestion }, respond);
    expect({ rows, end, errors }).toMatchObject({ rows: ROWS, end: { complete: true }, errors: [] });
  },
);

test.each(UNREADABLE_APIS.filter(({ notice }) => notice))(
  'suggests no paging for $name',
  async ({ respond, notice }) => {
    gateway.api.handler = respond;
    const { json } = await requestPreview({});
    expect([json.suggestion.paging, json.notice]).toEqual([undefined, notice]);
  },
);

test('tries the configured paging, and suggests a start of 0 if page 0 has other rows', async () => {
  gateway.api.handler = ({ query: { page = 0 } }) => ROWS.slice(page * 10, page * 10 + 10);
  expect((await requestPreview({ paging: { type: 'page' } })).json).toMatchObject({
    rows: ROWS.slice(0, 10),
    suggestion: { paging: { type: 'page', start: '0' } },
  });
  expect((await requestPreview({ paging: { type: 'offset' } })).json.notice).toEqual({
    kind: 'failed',
    error: 'page 2 repeats 10 rows of an earlier page',
  });
});

test('stops trying candidates at status 429', async () => {
  await gateway.deploy({}, ({ query }) =>
    query.page ? createResponse(429) : { total: 25, data: ROWS.slice(0, 10) },
  );
  expect((await requestPreview({})).json.error.message).toMatch(/status 429/);
  expect(gateway.api.requests).toHaveLength(2);
});

test('sends a POST once if the response has no sign of paging', async () => {
  await gateway.deploy({}, () => ROWS.slice(0, 7));
  expect((await requestPreview({ method: 'POST' })).json.total).toBe(7);
  expect(gateway.api.requests).toHaveLength(1);
});

test('infers the schema from several pages, and makes whole-number measures doubles', async () => {
  const pages = [
    '[{"id":1,"stationId":7,"time":1700000000000,"count":20.0,"level":3,"wind":{"speeds":[4]}}]',
    '[{"id":2,"note":"late"}]',
  ];
  gateway.api.handler = ({ query: { page = 1 } }) => pages[page - 1] ?? [];
  expect((await requestPreview({})).json.suggestion.schema).toBe(
    'id bigint, stationId bigint, time bigint, count double, level double, wind record<speeds array<double>>, note string',
  );
});

test('suggests no row path if the response itself has the columns of the configured schema', async () => {
  gateway.api.handler = () => ({ id: 1, name: 'north', sensors: [{ id: 2 }] });
  expect((await requestPreview({ schema: 'id int, name string' })).json).toMatchObject({
    rows: [{ id: 1, name: 'north' }],
  });
});

test('counts the rows that the schema rejects, and fills the request from a sample message', async () => {
  gateway.api.handler = ({ query }) => `{"id":${query.n}}\n{"id":"x"}`;
  const { json } = await requestPreview(
    { schema: 'id int', params: { n: '{{msg.n}}' } },
    { message: { n: 4 } },
  );
  expect(json).toMatchObject({
    rows: createIdRows(4, 4),
    rejected: 1,
    firstError: expect.stringContaining('"x"'),
    suggestion: { multiLines: true },
  });
});

test.each([20, 5000])('shows 20 rows of %i', async (total) => {
  gateway.api.handler = () => createIdRows(1, total);
  expect((await requestPreview({})).json).toMatchObject({ total, rows: createIdRows(1, 20) });
});

test.each([
  [{ config: [] }, 'property "config" must be object, not array'],
  [{ credentials: { token: 5 } }, 'property "credentials.token" must be string, not number'],
  [{ message: 'x' }, 'property "message" must be object, not string'],
])('rejects a request body with %j', async (body, reason) => {
  const { status, json } = await requestPreview({}, body);
  expect([status, json.error.message]).toEqual([400, `Invalid request body: ${reason}.`]);
});

test("does not replace the global dispatcher that other flows' fetch uses", async () => {
  gateway.api.handler = () => [];
  expect((await requestPreview({})).status).toBe(200);
  const dispatcher = await gateway.red.evaluate(({ require }) => {
    const { Agent, getGlobalDispatcher } = require('undici');
    return { name: getGlobalDispatcher().constructor.name, isOurs: getGlobalDispatcher() instanceof Agent };
  });
  expect(dispatcher).toEqual({ name: expect.stringContaining('Agent'), isOurs: false });
});

test('reports a failure of the API', async () => {
  gateway.api.handler = () => createResponse(503, 'down');
  const { status, json } = await requestPreview({});
  expect([status, json.error.message]).toEqual([502, expect.stringMatching(/status 503.*down/)]);
});

describe('a stored secret', () => {
  const stored = { credentials: { token: '__PWRD__', clientId: 'me', clientSecret: '__PWRD__' } };
  const echo = ({ headers }) => [{ got: headers.authorization }];
  const deploy = () =>
    gateway.deploy(
      { auth: 'bearer', credentials: { token: 'stored-token', clientSecret: 'stored-secret' } },
      echo,
    );

  test('is used on the origin that it was saved for, and is not shown', async () => {
    await deploy();
    const { json } = await requestPreview({ auth: 'bearer', url: `${gateway.api.url}/elsewhere` }, stored);
    expect([gateway.api.requests[0].headers.authorization, json.rows]).toEqual([
      'Bearer stored-token',
      [{ got: 'Bearer ***' }],
    ]);
  });

  test('is sent to no other destination, unlike an entered one', async () => {
    await deploy();
    const other = await startApi(echo);
    onTestFinished(() => other.close());
    const responses = await Promise.all([
      requestPreview({ auth: 'bearer', url: other.url }, stored),
      requestPreview({ auth: 'bearer', url: '{{msg.url}}' }, { ...stored, message: { url: other.url } }),
      requestPreview({ auth: 'bearer', proxy: 'another' }, stored),
      requestPreview({ auth: 'oauth2', tokenUrl: other.url }, stored),
      requestPreview({ auth: 'bearer', url: other.url }, { credentials: { token: '${FROM_ENV}' } }),
      requestPreview({ url: other.url, headers: { a: '${FROM_ENV}' } }),
    ]);
    expect(responses.map(({ json }) => json.error.code)).toEqual(Array(6).fill('credential_scope_violation'));
    expect(other.requests).toEqual([]);
    await requestPreview({ auth: 'bearer', url: other.url }, { credentials: { token: 'typed' } });
    expect(other.requests[0].headers.authorization).toBe('Bearer typed');
  });
});
