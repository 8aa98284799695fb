import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { parseJson } from '../../nodes/lib/json/parse';
import { writeJson } from '../../nodes/lib/json/write';
import { createResponse, startApi } from '../http-source/api';
import { runCli } from '../support/cli';
import { startNodeRed } from '../support/node-red';

/** Answers as MockServer would, with every digit as it is written. */
function mockServer(directory) {
  const text = readFileSync(join(directory, 'mockserver-config.json'), 'utf8').replace(/^\s*\/\/.*/gm, '');
  const expectations = parseJson(text) as any[];
  return ({ method, path, query, body }) => {
    const match = expectations.find(
      ({ httpRequest: expected }) =>
        expected.method === method &&
        expected.path === path &&
        isDeepStrictEqual(expected.queryStringParameters ?? {}, query) &&
        isDeepStrictEqual(expected.body?.json, body ? JSON.parse(body) : undefined),
    );
    return match ? writeJson(match.httpResponse.body) : createResponse(404);
  };
}

const column = (rows, name) => rows.map((row) => row[name]);
const STRINGS = ['WArEB', 'LGMAw', 'TNcNF', 'fUmcz', 'pwRSn'];
const PEOPLE = [
  { name: 'lzl', age: 18 },
  { name: 'pizz', age: 19 },
];

function books({ rows }) {
  assert.deepEqual(column(rows, 'price'), ['8.95', '12.99', '8.99', '22.99']);
  assert.deepEqual(rows[3], {
    category: 'fiction',
    author: 'J. R. R. Tolkien',
    title: 'The Lord of the Rings',
    price: '22.99',
  });
  assert.ok(rows.every((row) => Object.values(row).every(Boolean)));
}

const EXPECTED = {
  http_json_to_assert({ rows }) {
    assert.deepEqual(column(rows, 'c_string'), STRINGS);
    assert.ok(rows.every((row) => typeof row.c_boolean === 'boolean' && Number.isFinite(row.c_double)));
    const [first] = rows;
    assert.equal(Object.keys(first).length, 15);
    assert.deepEqual(
      [
        first.c_bigint,
        first.c_decimal,
        String(first.c_bytes),
        first.c_date,
        first.c_timestamp,
        first.c_row.C_BIGINT,
      ],
      [
        '4712806879122100224',
        '88574263949141714798.835853182708550244',
        'CskVt',
        '2022-04-27',
        '2022-01-26T17:39:00',
        '5047232039582494720',
      ],
    );
  },
  http_contentjson_to_assert: books,
  http_jsonpath_to_assert: books,
  http_jsonrequestbody_to_assert: ({ rows }) => assert.deepEqual(rows, PEOPLE),
  http_page_increase_page_num({ rows, requests }) {
    const page = [
      { name: 'name1', age: 69 },
      { name: 'name2', age: 51 },
    ];
    assert.deepEqual([rows, requests.length], [[...page, ...page], 2]);
  },
  http_streaming_json_to_postgresql({ rows, requests }) {
    assert.deepEqual(column(rows, 'c_string'), [...STRINGS, ...STRINGS]);
    assert.deepEqual(Object.keys(rows[0]), ['c_string', 'c_int']);
    assert.ok(requests[1].at - requests[0].at >= 5000);
  },
  httpnoschema_to_http: ({ rows }) => assert.deepEqual(rows, [{ content: JSON.stringify(PEOPLE) }]),
};

export default async function (cases, check) {
  const directory = join(cases, 'http-source');
  const [red, api] = await Promise.all([startNodeRed(), startApi(mockServer(directory))]);
  try {
    for (const file of readdirSync(directory).filter((name) => name.endsWith('.conf'))) {
      await check(file, async () => {
        const { code, stdout, stderr } = await runCli(['convert', join(directory, file)]);
        assert.equal(code, 0, stderr);
        // Without its debug nodes, the flow's wires lead to probes.
        const flow = JSON.parse(stdout.replaceAll('http://mockserver:1080', api.url)).filter(
          ({ type }) => type !== 'debug',
        );
        const { wires, mode } = flow.find(({ type }) => type === 'http-source');
        const [rows, ends] = wires.map(([id]) => red.received(id));
        api.requests.length = 0;
        await red.deploy(flow);
        const runs = mode === 'stream' ? 2 : 1;
        for (let waited = 0; ends.length < runs && waited < 30_000; waited += 20) await sleep(20);
        assert.deepEqual(
          red.caught.splice(0).map(({ error }) => error.message),
          [],
        );
        assert.deepEqual(
          ends.map(({ payload }) => payload.complete),
          Array(runs).fill(true),
        );
        EXPECTED[file.replace('.conf', '')]({ rows: column(rows, 'payload'), requests: api.requests });
      });
    }
  } finally {
    await Promise.all([red.stop(), api.close()]);
  }
}
