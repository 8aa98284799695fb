import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseCassandraUrl, parsePostgresUrl } from '../../nodes/kps-store/database-url';
import { deriveAlias, toJavaTypeName } from '../../nodes/kps-store/definition';
import { parseTemplate } from '../../nodes/kps-store/selector';
import { encodeInteger } from '../../nodes/kps-store/store/keys';
import { GatewayError } from '../../nodes/lib/errors';

const seeded = { seed: 6, numRuns: 2000 };
const createTextArbitrary = (tokens) =>
  fc.array(fc.constantFrom(...tokens), { maxLength: 14 }).map((item) => item.join(''));

function tryParse(operation) {
  try {
    return operation();
  } catch (error) {
    expect(error).toBeInstanceOf(GatewayError);
    return undefined;
  }
}

it('parses selectors, and leaves other text unchanged', async () => {
  expect(
    parseTemplate('a ${ kps.staff[http.querystring.id]["x]}"][-7].tags[0] } ${HOME} ${msg.topic}'),
  ).toEqual([
    'a ',
    {
      alias: 'staff',
      parts: [{ path: 'http.querystring.id' }, { value: 'x]}' }, { value: '-7' }],
      properties: ['tags', '0'],
    },
    ' ${HOME} ',
    { path: 'topic' },
  ]);
  const tokens = ['${kps.a', '${msg', '${', '}', '[', ']', '["k"]', '.v', '"', "'", '\\', 'msg.a', ' ', '7'];
  await fc.assert(
    fc.property(createTextArbitrary(tokens), (text) => {
      const parsed = tryParse(() => parseTemplate(text));
      if (!/\${\s*(?:kps|msg)/.test(text)) expect(parsed.join('')).toBe(text);
    }),
    seeded,
  );
});

it('gives each property type one canonical name, which parses to itself', async () => {
  const tokens = [
    'List<',
    'java.util.Map<',
    'Long',
    'String',
    'Json',
    'Decimal',
    'Decimal(5,2)',
    'List',
    'Map',
    'bytes',
    ',',
    '>',
  ];
  await fc.assert(
    fc.property(createTextArbitrary(tokens), (text) => {
      const name = tryParse(() => toJavaTypeName(text));
      if (name) expect(toJavaTypeName(name)).toBe(name);
    }),
    seeded,
  );
});

it('sorts integer keys as their values, in either message form', async () => {
  const long = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
  const toId = (value) => encodeInteger(Number.isSafeInteger(Number(value)) ? Number(value) : String(value));
  await fc.assert(
    fc.property(long, long, (a, b) => toId(a) < toId(b) === a < b),
    seeded,
  );
});

it('derives aliases, and reads the hosts and keyspace of a Cassandra URL', () => {
  expect(deriveAlias('Air quality-2')).toBe('Air_quality_two');
  expect(parseCassandraUrl('cassandra://a:9142, [::1]/City')).toEqual({
    contactPoints: ['a:9142', '[::1]:9042'],
    port: 9142,
    keyspace: 'City',
  });
  expect(() => parseCassandraUrl('cassandra://a/x";DROP')).toThrow('must be like');
});

it('rejects a PostgreSQL URL whose password would be parsed as its port or database', () => {
  for (const password of ['/secret', '12/secret', '12?secret', '12#secret', 'a@b/secret'])
    expect(() => parsePostgresUrl(`postgres://ann:${password}@host/city`)).toThrow('field of its own');
  expect(parsePostgresUrl('postgres://ann:a@b@host/city?user=ann@city').host).toBe('host');
});
