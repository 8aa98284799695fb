import { Ajv2020 } from 'ajv/dist/2020';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { request, startNodeRed } from '../support/node-red';
import { createRestClient, createTable } from './support';

const LINES = 'application/x-ndjson';
const OWN_HEADERS = ['etag', 'location', 'content-range', 'x-next-cursor'];
const staff = createTable(
  'HR Staff',
  'id String, mail String, age Byte, height Double, pay Decimal(4,2), since Timestamp, tags List<String>, hours Map<Integer,Long>, more Json, limit Boolean',
  { aliases: 'staff', readKey: 'mail' },
);
const ann = {
  mail: 'a@b',
  age: 127,
  height: 'NaN',
  pay: 99.07,
  since: '2026-03-01T10:00:00Z',
  tags: ['a', null],
  hours: { 5: 1 },
  more: [{}],
  limit: true,
};

const ajv = new Ajv2020({ strict: false, validateFormats: false });
let red, api, document;
beforeAll(async () => {
  red = await startNodeRed({ flow: [staff] });
  api = createRestClient(red, 'staff');
  document = (await red.request('/api/kps/openapi.json')).json;
});
afterAll(() => red?.stop());

const matchesSchema = ({ schema }, value) =>
  ajv.validate({ ...schema, components: document.components }, value);

function listOperations() {
  return Object.entries<any>(document.paths).flatMap(([path, { parameters = [], ...methods }]) =>
    Object.entries<any>(methods).map(([method, operation]) => ({
      ...operation,
      path,
      method: method.toUpperCase(),
      name: operation.operationId.split('.')[1],
      parameters: [...parameters, ...(operation.parameters ?? [])],
    })),
  );
}

/** Calls as a generated client does, from the document alone, and checks the response against it. */
async function callOperation(name, { body, lines, accept, ...values }: any = {}) {
  const operation = listOperations().find((item) => item.name === name);
  const { method, parameters, requestBody, responses } = operation;
  let { path } = operation;
  const [query, headers] = [new URLSearchParams(), accept ? { accept } : {}] as [URLSearchParams, any];
  for (const [key, value] of Object.entries<any>(values)) {
    const parameter = parameters.find((item) => item.name === key);
    expect(parameter, `the parameter ${key}`).toBeDefined();
    expect(matchesSchema(parameter.content?.['application/json'] ?? parameter, value), key).toBe(true);
    const text = parameter.content ? JSON.stringify(value) : String(value);
    if (parameter.in === 'path') path = path.replace(`{${key}}`, encodeURIComponent(text));
    else if (parameter.in === 'query')
      for (const item of parameter.content ? [text] : [value].flat()) query.append(key, item);
    else headers[key] = text;
  }
  const type = lines ? LINES : 'application/json';
  if (requestBody) expect(matchesSchema(requestBody.content[type], lines ?? body)).toBe(true);
  const server = new URL(document.servers[0].url, `${red.url}/api/kps/openapi.json`);
  const response = await request(`${server.href}${path}?${query}`, {
    method,
    headers: { 'content-type': type, ...headers },
    body: lines ?? JSON.stringify(body),
  });

  expect(responses).toHaveProperty(String(response.status));
  const { content, headers: documentedHeaders = {} } = responses[response.status];
  const contentType = response.headers['content-type']?.split(';')[0];
  expect(
    content
      ? matchesSchema(
          content[contentType],
          contentType === 'application/json' ? response.json : response.text,
        )
      : !response.text,
  ).toBe(true);
  expect(Object.keys(documentedHeaders).map((item) => item.toLowerCase())).toEqual(
    expect.arrayContaining(OWN_HEADERS.filter((item) => item in response.headers)),
  );
  return response;
}

const CALLS: [string, number, any][] = [
  ['schema', 200, {}],
  ['list', 200, { limit: 1, filter: 'b' }],
  ['list', 200, { Range: 'items=0-0', accept: LINES }],
  [
    'list',
    200,
    { sort: '-age,mail', fields: 'age', 'age[gte]': 1, 'mail[in]': ['a@b', 'c@d'], 'tags[ne]': ['x'] },
  ],
  ['list', 200, { format: 'csv', escapeFormulas: false, 'mail[prefix]': 'a' }],
  ['listHidden', 200, { limit: 1 }],
  ['purgeHidden', 200, { all: true }],
  ['create', 201, { body: { mail: 'new' } }],
  ['create', 201, { body: [{ mail: 'new', height: 1.5 }] }],
  ['create', 201, { lines: '{"mail":"new"}\n' }],
  ['create', 409, { body: { mail: 'a@b' } }],
  ['putBatch', 200, { body: [{ id: 'e1', age: null }] }],
  ['putBatch', 200, { lines: '{"id":"e1"}\n' }],
  ['putBatch', 409, { body: [{ id: 'e2', mail: 'a@b' }] }],
  ['clear', 200, { all: true }],
  ['get', 200, { id: 'e1' }],
  ['get', 304, { id: 'e1', 'If-None-Match': '*' }],
  ['get', 404, { id: 'e9' }],
  ['put', 201, { id: 'e9', body: { mail: 'new' }, 'If-None-Match': '*' }],
  ['put', 204, { id: 'e1', body: { height: null } }],
  ['put', 409, { id: 'e2', body: { mail: 'a@b' } }],
  ['put', 412, { id: 'e1', body: {}, 'If-Match': '"old"' }],
  ['delete', 204, { id: 'e1' }],
  ['delete', 404, { id: 'e9' }],
  ['delete', 412, { id: 'e1', 'If-None-Match': '*' }],
  ['getByReadKey', 200, { mail: 'a@b' }],
  ['getByReadKey', 304, { mail: 'a@b', 'If-None-Match': '*' }],
  ['getByReadKey', 404, { mail: 'none' }],
  ['next', 409, { batchSize: 1 }],
  ['start', 200, { batchSize: 1 }],
  ['next', 200, { batchSize: 1, accept: LINES }],
];

async function resetStore() {
  await api.ready();
  await api.call('?all=true', { method: 'DELETE' });
  expect(
    (
      await api.post([
        { id: 'e1', ...ann },
        { id: 'e2', mail: 'c@d' },
      ])
    ).status,
  ).toBe(201);
}

it.each(CALLS)('describes how %s answers %i to %j', async (name, status, values) => {
  await resetStore();
  expect((await callOperation(name, values)).status).toBe(status);
});

it('describes no other operation or status', () => {
  const described = listOperations().flatMap(({ name, responses: { default: _, ...responses } }) =>
    Object.keys(responses).map((status) => `${name} ${status}`),
  );
  expect(new Set(described)).toEqual(new Set(CALLS.map(([name, status]) => `${name} ${status}`)));
});

it('describes a filter for every property', async () => {
  await resetStore();
  for (const [name, value] of Object.entries(ann)) {
    const response = await callOperation('list', { [name === 'limit' ? 'where.limit' : name]: value });
    expect(response.json, name).toEqual([{ id: 'e1', ...ann }]);
  }
});

it.each([
  { mail: undefined },
  { mail: null },
  { age: 128 },
  { age: '17' },
  { height: '1.5' },
  { pay: 100 },
  { hours: { may: 1 } },
  { unknown: 1 },
])('rejects a new object with %o, as the store does', async (change) => {
  await api.ready();
  const body = JSON.parse(JSON.stringify({ mail: 'new', ...change }));
  expect((await api.post(body)).status).toBe(400);
  expect(matchesSchema(document.paths['/staff'].post.requestBody.content['application/json'], body)).toBe(
    false,
  );
});

it('names its server so that paths resolve under either root', async () => {
  for (const root of ['/api/kps', '/api/router/service/one/api/kps']) {
    const { servers } = (await red.request(`${root}/openapi.json`)).json;
    expect(new URL(servers[0].url, `${red.url}${root}/openapi.json`).pathname).toBe(root);
  }
});
