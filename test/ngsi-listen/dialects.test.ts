import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import * as fc from 'fast-check';
import { gzipSync } from 'node:zlib';
import { startNodeRed } from '../support/node-red';
import { anyBody } from './bodies';
import {
  drainMessages,
  createLdBody,
  createListenNode,
  postNotification,
  createRoom,
  createV2Body,
} from './support';

let red;
beforeAll(async () => {
  red = await startNodeRed({
    flow: [createListenNode(), createListenNode({ id: 'flat', path: 'flat', payloadFormat: 'keyValues' })],
  });
});
afterAll(() => red.stop());

const point = { type: 'Point', coordinates: [-3.7, 40.4] };
const keyValuesEntity = { id: 'Car1', type: 'Car', speed: 50, location: point };
const normalizedEntity = {
  id: 'Car1',
  type: 'Car',
  speed: { type: 'Number', value: 50, metadata: {} },
  location: { type: 'geo:json', value: point, metadata: {} },
};
const linkedEntity = {
  id: 'Car1',
  type: 'Car',
  speed: { type: 'Property', value: 50, unitCode: 'KMH' },
  location: { type: 'GeoProperty', value: point },
};
const concise = { ...keyValuesEntity, speed: { value: 50, unitCode: 'KMH' } };
const attributes = [
  { name: 'speed', type: 'Number', value: 50 },
  { name: 'location', type: 'geo:json', value: point },
];
const createLegacyBody = (contextElement) => ({
  subscriptionId: 'abc',
  contextResponses: [{ contextElement }],
});
const feature = {
  id: 'Car1',
  type: 'Feature',
  geometry: point,
  properties: { type: 'Car', speed: linkedEntity.speed },
};

async function getFlatRecord(body, headers = {}) {
  const { messages, text } = await postNotification(red, body, headers, '/flat');
  expect(messages, text).toHaveLength(1);
  return messages[0].payload;
}

describe('every dialect gives the same record', () => {
  const cases: any[] = [
    ['v1', 'legacy', createLegacyBody({ id: 'Car1', type: 'Car', isPattern: 'false', attributes })],
    ['v2', 'normalized', createV2Body(normalizedEntity)],
    ['v2', 'keyValues', createV2Body(keyValuesEntity)],
    ['v2', 'simplifiedNormalized', normalizedEntity],
    ['v2', 'simplifiedKeyValues', keyValuesEntity],
    ['ld', 'normalized', createLdBody(linkedEntity)],
    [
      'ld',
      'normalized',
      {
        ...createLdBody({ ...linkedEntity, '@context': 'https://example.org/c' }),
        '@context': 'https://example.org/c',
      },
    ],
    ['ld', 'normalized', { ...createLdBody(), data: { type: 'FeatureCollection', features: [feature] } }],
    ['ld', 'concise', createLdBody(concise)],
    ['ld', 'keyValues', createLdBody(keyValuesEntity)],
  ];

  it.each(cases)('%s %s, with or without its format header', async (dialect, format, body) => {
    const header = {
      v1: {},
      v2: { 'Ngsiv2-AttrsFormat': format },
      ld: { 'Ngsild-Attribute-Format': format },
    }[dialect];
    for (const headers of [header, {}]) {
      const { messages } = await postNotification(red, body, headers, '/flat');
      expect(messages).toMatchObject([{ topic: 'Car1', ngsi: { dialect, format } }]);
      expect(messages[0].payload).toEqual({ ...keyValuesEntity, service: 'default', servicePath: '/' });
    }
  });
});

describe('the received format', () => {
  it('gives the entity, with the headers of its notification', async () => {
    const headers = {
      'Fiware-Service': 'hotel',
      'Fiware-ServicePath': '/rooms',
      'Fiware-Correlator': 'c1; cbnotif=2',
      'X-Other': 'x',
    };
    const [msg] = (await postNotification(red, createV2Body(createRoom()), headers)).messages;
    expect(msg.payload).toEqual(createRoom());
    expect(msg.headers).toBeUndefined();
    expect(msg.ngsi).toEqual({
      dialect: 'v2',
      format: 'normalized',
      subscriptionId: 'abc',
      original: createRoom(),
      headers: {
        'fiware-service': 'hotel',
        'fiware-servicepath': '/rooms',
        'fiware-correlator': 'c1; cbnotif=2',
        'transaction-id': expect.stringMatching(/^[\da-f-]{36}$/),
        timestamp: expect.any(Number),
        'mapped-fiware-service': 'hotel',
        'mapped-fiware-service-path': '/rooms',
      },
    });
    expect(msg.payload.temperature).not.toBe(msg.ngsi.original.temperature);
  });

  it('shares one transaction id in a notification, which replaces a missing correlator', async () => {
    const messages = [
      ...(await postNotification(red, createV2Body(createRoom('A'), createRoom('B')))).messages,
      ...(await postNotification(red, createV2Body(createRoom()))).messages,
    ];
    const [a, b, c] = messages.map(({ ngsi }) => ngsi.headers);
    expect([b['transaction-id'], a['fiware-correlator']]).toEqual([a['transaction-id'], a['transaction-id']]);
    expect(c['transaction-id']).not.toBe(a['transaction-id']);
  });

  it('turns a GeoJSON feature into an entity, and keeps the feature', async () => {
    const [msg] = (
      await postNotification(red, {
        ...createLdBody(),
        data: { type: 'FeatureCollection', features: [feature] },
      })
    ).messages;
    expect(msg.payload).toEqual({ ...keyValuesEntity, speed: linkedEntity.speed });
    expect(msg.ngsi.original).toEqual(feature);
  });

  it('gives each row of the values format', async () => {
    const { messages } = await postNotification(red, createV2Body([21, 60], [22, null]));
    expect(messages.map(({ payload }) => payload)).toEqual([
      { id: null, type: null, values: [21, 60] },
      { id: null, type: null, values: [22, null] },
    ]);
  });
});

describe('NGSI-LD values', () => {
  const gps = { type: 'Property', value: 54.5, datasetId: 'urn:gps' };

  it.each([
    [{ type: 'Relationship', object: 'urn:P1' }, 'urn:P1'],
    [{ type: 'LanguageProperty', languageMap: { es: 'sí' }, previousLanguageMap: {} }, { es: 'sí' }],
    [{ type: 'VocabularyProperty', vocab: ['a'] }, ['a']],
    [{ type: 'JsonProperty', json: { value: 1 } }, { value: 1 }],
    [
      { type: 'Property', value: { '@type': 'DateTime', '@value': '2026-05-01T08:00:00Z' } },
      '2026-05-01T08:00:00Z',
    ],
    [
      { type: 'Property', value: { type: 'DateTime', value: '2026-05-01T08:00:00Z' } },
      '2026-05-01T08:00:00Z',
    ],
    [{ type: 'Property', value: { type: 'Date', '@value': '2026-05-01' } }, '2026-05-01'],
    [{ type: 'DateTime', value: '2026-05-01T08:00:00Z' }, '2026-05-01T08:00:00Z'],
    [{ type: 'Property', value: { type: 'DateTime', value: '' } }, null],
    [{ type: 'Property', value: { '@type': 'DateTime', '@value': ' ' } }, null],
    [{ type: 'Property', value: ' ' }, ' '],
    [
      { type: 'Property', value: { type: 'Sensor', value: 3 } },
      { type: 'Sensor', value: 3 },
    ],
    [
      { type: 'Property', value: { type: 'Time', value: 3, unit: 's' } },
      { type: 'Time', value: 3, unit: 's' },
    ],
    [{ type: 'Property', value: 'urn:ngsi-ld:null' }, null],
    [{ type: 'Property', value: 0, accuracy: { type: 'Property', value: 1 } }, 0],
    [[{ type: 'Property', value: 55 }, gps], { dataset: { '@none': 55, 'urn:gps': 54.5 } }],
    [[{ value: 55 }, { value: 54.5, datasetId: 'urn:gps' }], { dataset: { '@none': 55, 'urn:gps': 54.5 } }],
    [[gps], 54.5],
    [
      [gps, { ...gps, value: 3 }],
      [54.5, 3],
    ],
    [
      [{ value: 1 }, { value: 2 }],
      [{ value: 1 }, { value: 2 }],
    ],
    [
      { value: 3, unit: 'm' },
      { value: 3, unit: 'm' },
    ],
  ])('%j is %j', async (attribute, value) => {
    expect((await getFlatRecord(createLdBody({ id: 'urn:E', type: 'T', a: attribute }))).a).toEqual(value);
  });

  it('keeps an object that looks concise when the broker says that values are bare', async () => {
    const body = createLdBody({ id: 'urn:E', type: 'T', a: { value: 3 } });
    expect((await getFlatRecord(body, { 'Ngsild-Attribute-Format': 'Simplified' })).a).toEqual({ value: 3 });
  });

  it('prefers the body to an NGSIv2 header that contradicts it', async () => {
    expect(
      (await getFlatRecord(createLdBody(linkedEntity), { 'Ngsiv2-AttrsFormat': 'keyValues' })).speed,
    ).toBe(50);
    expect(
      (await getFlatRecord(createLdBody(keyValuesEntity), { 'Ngsiv2-AttrsFormat': 'normalized' })).speed,
    ).toBe(50);
  });

  it('passes a deletion on', async () => {
    const deleted = { id: 'urn:E', type: ['T', 'U'], deletedAt: '2026-05-01T08:00:00Z' };
    expect(await getFlatRecord(createLdBody(deleted))).toMatchObject(deleted);
  });

  const deletedAt = '2026-05-01T08:00:00Z';
  it.each([
    ['an NGSI-LD deletion', createLdBody({ id: 'E', type: 'T', deletedAt }), true],
    ['an NGSI-LD deletion with its last attributes', createLdBody({ ...linkedEntity, deletedAt }), true],
    ["Orion-LD's deletion in an NGSIv2 envelope", createV2Body({ id: 'E', type: 'T', deletedAt }), true],
    [
      'an NGSIv2 deletion',
      createV2Body({ ...normalizedEntity, alterationType: { type: 'Text', value: 'entityDelete' } }),
      true,
    ],
    ['an NGSIv2 update', createV2Body({ ...keyValuesEntity, alterationType: 'entityChange' }), undefined],
    ['an NGSIv2 attribute named deletedAt', createV2Body({ ...keyValuesEntity, deletedAt }), undefined],
    [
      'a deleted NGSI-LD attribute',
      createLdBody({ ...linkedEntity, speed: { ...linkedEntity.speed, deletedAt } }),
      undefined,
    ],
  ])('sets ngsi.deleted correctly for %s', async (_, body, expected) => {
    expect((await postNotification(red, body)).messages.map(({ ngsi }) => ngsi.deleted)).toEqual([expected]);
  });

  it('reads an NGSI-LD body as such, whatever NGSIv2 header comes with it', async () => {
    const { messages } = await postNotification(red, createLdBody(linkedEntity), {
      'ngsild-tenant': 'port',
      'ngsiv2-attrsformat': 'normalized',
    });
    expect(messages).toMatchObject([{ ngsi: { dialect: 'ld', headers: { 'fiware-service': 'port' } } }]);
  });
});

describe('flat records', () => {
  it.each([
    [{ type: 'DateTime', value: '' }, null],
    [{ type: 'ISO8601', value: ' ' }, null],
    [{ type: 'Text', value: '' }, ''],
    [
      { type: 'Property', value: { type: 'DateTime', value: '2026-05-01T08:00:00Z' } },
      '2026-05-01T08:00:00Z',
    ],
  ])('convert the NGSIv2 and NGSIv1 attribute %j to %j', async (attribute, expected) => {
    const entity = { id: 'E', type: 'T' };
    const v2Record = await getFlatRecord(createV2Body({ ...entity, a: { ...attribute, metadata: {} } }));
    const v1Record = await getFlatRecord(
      createLegacyBody({ ...entity, attributes: [{ name: 'a', ...attribute }] }),
    );
    expect([v2Record.a, v1Record.a]).toEqual([expected, expected]);
  });

  it('keep an object that looks normalized when the broker says that values are bare', async () => {
    const a = { type: 'x', value: 1 };
    expect(
      (await getFlatRecord(createV2Body({ id: 'E', type: 'T', a }), { 'Ngsiv2-AttrsFormat': 'keyValues' })).a,
    ).toEqual(a);
  });

  it('let attributes called service, data or __proto__ be', async () => {
    const flat = await getFlatRecord('{"id":"E","type":"T","service":null,"data":[1],"__proto__":{"x":1}}');
    expect(Object.entries(flat)).toEqual([
      ['id', 'E'],
      ['type', 'T'],
      ['service', null],
      ['data', [1]],
      ['__proto__', { x: 1 }],
      ['servicePath', '/'],
    ]);
  });

  it('keep every digit', async () => {
    const flat = await getFlatRecord(
      '{"data":[{"id":"E","type":"T","n":{"value":9007199254740993},"m":{"value":[12]}}]}',
    );
    expect(flat).toMatchObject({ n: '9007199254740993', m: [12] });
  });

  it('lose no NGSIv1 attribute to a duplicate name', async () => {
    const duplicates = [
      { name: 't', value: 1 },
      { name: 't', value: 2 },
      { name: 'type', value: 'x' },
    ];
    expect(
      await getFlatRecord(createLegacyBody({ id: 'E', type: 'T', attributes: duplicates })),
    ).toMatchObject({
      type: 'T',
      t: [1, 2],
      attribute_type: 'x',
    });
  });
});

describe("Draco's header names", () => {
  const dracoHeaders = {
    'Fiware-Service-Path': '/other,/suites',
    'correlation-id': '1234567890-0000-1234567890',
  };
  const getHeaders = async (headers) =>
    (await postNotification(red, createV2Body(createRoom(), createRoom()), headers)).messages.map(
      ({ ngsi }) => [ngsi.headers['fiware-servicepath'], ngsi.headers['fiware-correlator']],
    );

  it('are read', async () => {
    expect(await getHeaders(dracoHeaders)).toEqual([
      ['/other', dracoHeaders['correlation-id']],
      ['/suites', dracoHeaders['correlation-id']],
    ]);
  });

  it("have lower precedence than Orion's", async () => {
    const [first] = await getHeaders({
      ...dracoHeaders,
      'Fiware-ServicePath': '/a',
      'Fiware-Correlator': 'c',
    });
    expect(first).toEqual(['/a', 'c']);
  });
});

describe('service paths', () => {
  it.each([
    ['/north,/south,/east', ['/north', '/south', '/east']],
    ['/north, south ,', ['/north', '/south', '/']],
    ['/', ['/', '/', '/']],
    ['/a,/a', ['/a', '/a', '/a']],
  ])('%s pair with entities by position', async (header, paths) => {
    const { messages } = await postNotification(
      red,
      createV2Body(createRoom('P1'), createRoom('P2'), createRoom('P3')),
      {
        'Fiware-ServicePath': header,
      },
    );
    expect(messages.map(({ ngsi }) => ngsi.headers['fiware-servicepath'])).toEqual(paths);
  });

  it('that cannot be paired are rejected', async () => {
    const response = await postNotification(red, createV2Body(createRoom(), createRoom(), createRoom()), {
      'Fiware-ServicePath': '/a,/b',
    });
    expect(response).toMatchObject({
      status: 400,
      messages: [],
      text: expect.stringContaining('2 paths for 3 entities'),
    });
  });
});

describe('bodies', () => {
  it.each([
    'application/json; charset=UTF-8',
    'application/json;charset=utf-8',
    'application/ld+json',
    'text/plain',
    'odd',
  ])('are read as %s', async (type) =>
    expect((await getFlatRecord(createV2Body(createRoom('Íñigo')), { 'content-type': type })).id).toBe(
      'Íñigo',
    ),
  );

  it('may be gzipped', async () => {
    const body = gzipSync(JSON.stringify(createV2Body(createRoom())));
    await red.request('/contentListener', { method: 'POST', body, headers: { 'Content-Encoding': 'gzip' } });
    expect(await drainMessages(red)).toMatchObject([{ topic: 'Room1' }]);
  });

  it('may contain no entity', async () => {
    expect(await postNotification(red, createLdBody())).toMatchObject({ status: 200, messages: [] });
  });

  it('may not contain more than 100,000 entities', async () => {
    const response = await postNotification(red, { data: Array.from({ length: 100_001 }, () => []) });
    expect(response).toMatchObject({ status: 413, messages: [] });
  });

  it('keep their order, however large', async () => {
    const ids = Array.from({ length: 1200 }, (_, n) => `R${n}`);
    const { messages } = await postNotification(red, createV2Body(...ids.map((id) => createRoom(id))));
    expect(messages.map(({ topic }) => topic)).toEqual(ids);
  });

  it.each([
    ['', 'the body is empty'],
    ['{"data":[', 'Malformed JSON'],
    ['7', 'neither an object nor a list'],
    [{ temperature: 21 }, 'has no "data"'],
    [{ data: 'x' }, '"data" is not a list'],
    [createV2Body(createRoom(), { type: 'Room' }), 'entity 2 has no "id"'],
    [createV2Body(createRoom(), null), 'entity 2 is not an object'],
    [createV2Body({ id: 'E', type: {} }), '"type" of entity 1 is not text'],
    [createLegacyBody({ id: 'E', attributes: [{}] }), '"attributes" of entity 1'],
  ])('such as %j are rejected entirely, with the cause', async (body, cause) => {
    const response = await postNotification(red, body);
    expect(response).toMatchObject({ status: 400, messages: [] });
    expect(response.json.error.message).toContain(cause);
  });

  it('give events or a 4xx, whatever JSON they contain', async () => {
    const property = fc.property(anyBody, async (body) => {
      const { status, messages } = await postNotification(red, JSON.stringify(body), {}, '/flat');
      expect([200, 400]).toContain(status);
      const hasNoEntity = /"(?:data|contextResponses|features)":\[\]/.test(JSON.stringify(body));
      if (status === 400 || !hasNoEntity) expect(messages.length > 0).toBe(status === 200);
    });
    await fc.assert(property, { seed: 4, numRuns: 200 });
  });
});
