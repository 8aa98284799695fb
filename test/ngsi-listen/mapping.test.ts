import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { GatewayError } from '../../nodes/lib/errors';
import { parseMessageJson } from '../../nodes/lib/json/parse';
import { Translator } from '../../nodes/ngsi-listen/ingest/translator';
import { canBacktrack, compileNamePattern } from '../../nodes/ngsi-listen/mapping/java-pattern';
import { parseNameMappings } from '../../nodes/ngsi-listen/mapping/rules';
import { anyBody } from './bodies';
import { createLdBody, createV2Body } from './support';

function createTranslator(nameMappings, payloadFormat = 'received') {
  const settings: any = { defaultService: 'farm', defaultServicePath: '/barn', payloadFormat, nameMappings };
  const translator = new Translator(settings, []);
  return (body, headers = {}) => {
    const messages = translator.translate(parseMessageJson(JSON.stringify(body)), headers);
    return Array.from({ length: messages.count }, (_, index) => messages.createMessage(index));
  };
}

function applyMappings(servicePathMappings, body, payloadFormat?): any {
  const rules = { serviceMappings: [{ originalService: 'farm', newService: 'agri', servicePathMappings }] };
  return createTranslator(JSON.stringify(rules), payloadFormat)(body)[0];
}

const withRule = (...entityMappings) => [{ entityMappings }];
const withAttributes = (...attributeMappings) => withRule({ attributeMappings });
const cow = { id: 'cow7', type: 'Cow', t: { type: 'Number', value: 38, metadata: {} } };
const fullMappings = [
  {
    originalServicePath: '/(.+)',
    newServicePath: '/eu_$1',
    entityMappings: [
      {
        originalEntityId: 'cow(\\d+)',
        originalEntityType: 'Cow',
        newEntityId: 'animal$1',
        newEntityType: 'Animal',
        attributeMappings: [
          {
            originalAttributeName: 't',
            originalAttributeType: 'Number',
            newAttributeName: 'temp',
            newAttributeType: 'Float',
          },
        ],
      },
    ],
  },
];

describe('name mappings', () => {
  it('rename at every level, and keep the original', () => {
    const { topic, payload, ngsi } = applyMappings(fullMappings, createV2Body(cow));
    expect(topic).toBe('animal7');
    expect(payload).toEqual({
      id: 'animal7',
      type: 'Animal',
      temp: { type: 'Float', value: 38, metadata: {} },
    });
    expect(ngsi.original).toEqual(cow);
    expect(ngsi.headers).toMatchObject({
      'fiware-service': 'farm',
      'fiware-servicepath': '/barn',
      'mapped-fiware-service': 'agri',
      'mapped-fiware-service-path': '/eu_barn',
    });
  });

  it('give the same flat record for wrapped, bare and NGSIv1 attributes', () => {
    const contextElement = {
      id: 'cow7',
      type: 'Cow',
      attributes: [{ name: 't', type: 'Number', value: 38 }],
    };
    const legacy = { contextResponses: [{ contextElement }] };
    for (const body of [createV2Body(cow), createV2Body({ ...cow, t: 38 }), legacy])
      expect(applyMappings(fullMappings, body, 'keyValues').payload).toEqual({
        id: 'animal7',
        type: 'Animal',
        temp: 38,
        service: 'agri',
        servicePath: '/eu_barn',
      });
    expect(applyMappings(fullMappings, legacy).payload.attributes).toEqual([
      { name: 'temp', type: 'Float', value: 38 },
    ]);
  });

  it('leave the kind of an NGSI-LD attribute alone', () => {
    const rules = withAttributes({ newAttributeName: 'temp', newAttributeType: 'Float' });
    expect(
      applyMappings(rules, createLdBody({ ...cow, t: { type: 'Property', value: 38 } })).payload.temp.type,
    ).toBe('Property');
  });

  it('replace a whole name once', () => {
    expect(
      applyMappings(withRule({ originalEntityId: '.*', newEntityId: 'all' }), createV2Body(cow)).topic,
    ).toBe('all');
  });

  it('match whole names, in their case', () => {
    const rules = withRule(
      ...['cow', 'ow7', 'COW7', 'x|7'].map((originalEntityId) => ({ originalEntityId, newEntityId: 'hit' })),
    );
    expect(applyMappings(rules, createV2Body(cow)).topic).toBe('cow7');
  });

  it('rename a path only for a type that its rules know', () => {
    const rules = [
      { newServicePath: '/empty', entityMappings: [] },
      { newServicePath: '/pigs', entityMappings: [{ originalEntityType: 'Pig' }] },
      {
        newServicePath: '/cows',
        entityMappings: [{ originalEntityId: 'other', attributeMappings: [{ newAttributeName: 'x' }] }],
      },
      { newServicePath: '/late', entityMappings: [{ newEntityId: 'late' }] },
    ];
    const { payload, ngsi } = applyMappings(rules, createV2Body(cow));
    expect(ngsi.headers['mapped-fiware-service-path']).toBe('/cows');
    expect(payload).toEqual(cow);
  });

  it('fill groups in ids, and not in types', () => {
    const rule = {
      originalEntityId: '(?<kind>[a-z]+)(\\d)',
      newEntityId: '${kind}\\$$2',
      newEntityType: '$1',
    };
    expect(applyMappings(withRule(rule), createV2Body(cow)).payload).toMatchObject({
      id: 'cow$7',
      type: '$1',
    });
  });

  it('may swap attributes, but never let one overwrite another', () => {
    const body = createV2Body({ id: 'E', type: 'T', a: 1, b: 2 });
    const rename = (from, to) => ({ originalAttributeName: from, newAttributeName: to });
    expect(applyMappings(withAttributes(rename('a', 'b'), rename('b', 'a')), body).payload).toMatchObject({
      a: 2,
      b: 1,
    });
    expect(applyMappings(withAttributes(rename('.*', 'x')), body).payload).toEqual({
      id: 'E',
      type: 'T',
      x: 1,
      b: 2,
    });
    expect(applyMappings(withAttributes(rename('a', 'id')), body).payload).toEqual(body.data[0]);
  });

  it('skip comment lines', () => {
    expect(parseNameMappings('# farms\n{"serviceMappings": [\n  # none yet\n]}')).toEqual([]);
  });

  it.each([
    [{ orginalService: 'a' }, 'serviceMappings[0].orginalService is unknown'],
    [
      { originalService: 'a)(b' },
      'serviceMappings[0].originalService: "a)(b": The pattern is not a valid regular expression',
    ],
    [{ originalService: 'a', newService: '$1' }, 'no such group'],
    [{ servicePathMappings: {} }, 'servicePathMappings must be a list'],
  ])('report the error in %j', (rule, message) => {
    expect(() => parseNameMappings({ serviceMappings: [rule] })).toThrow(message);
  });
});

describe('Java patterns', () => {
  it.each([
    ['(?i)room\\d', 'ROOM1', 'ROOM'],
    ['\\Qa.b\\E', 'a.b', 'axb'],
    ['\\p{Alpha}+[\\p{Digit}_]', 'ab_', 'é_'],
    ['\\p{L}+\\-', 'é-', 'p{L}-'],
    ['\\A[\\w-.]+\\z', 'a-b.c', 'a b'],
    ['[a-z&&[^b]]', 'a', 'b'],
    ['a\\h', 'a\t', 'af'],
    ['a++b|a++a', 'aab', 'aaa'],
    ['(?s)a.\\w', 'a\nb', 'a\né'],
    ['a{2}?', 'aa', ''],
  ])('%s matches %s and not %s', (pattern, matching, nonMatching) => {
    expect([matching, nonMatching].map((name) => compileNamePattern(pattern).test(name))).toEqual([
      true,
      false,
    ]);
  });

  it.each(['a)(b', '(?u)a', '\\p{javaLowerCase}'])('rejects %s', (pattern) => {
    expect(() => compileNamePattern(pattern)).toThrow('not a valid regular expression');
  });
});

function tryTranslate(action) {
  try {
    return action();
  } catch (error) {
    expect(error).toBeInstanceOf(GatewayError);
    expect(error).toMatchObject({ code: expect.stringMatching(/^invalid_(?:notification|input)$/) });
  }
}

describe('any input gives a result or a clear error', () => {
  it('as a body, under any format header', async () => {
    const rules = {
      serviceMappings: [
        {
          servicePathMappings: withRule({
            newEntityId: 'x$1',
            newEntityType: 'T',
            attributeMappings: [{ newAttributeName: 'a', newAttributeType: 'A' }],
          }),
        },
      ],
    };
    const translators = [createTranslator(rules), createTranslator(rules, 'keyValues')];
    const format = fc.constantFrom(undefined, 'normalized', 'keyValues', 'Concise', 'custom');
    let messageCount = 0;
    const property = fc.property(anyBody, format, format, (body, v2Format, ldFormat) => {
      const headers = { 'ngsiv2-attrsformat': v2Format, 'ngsild-attribute-format': ldFormat };
      const [received, flat] = translators.map((translate) => tryTranslate(() => translate(body, headers)));
      expect(flat?.length).toBe(received?.length);
      for (const { topic, payload, ngsi } of [...(received ?? []), ...(flat ?? [])]) {
        messageCount++;
        const sourceId =
          ngsi.format === 'values'
            ? ''
            : (ngsi.original.id ?? ngsi.original['@id'] ?? ngsi.original.properties.id);
        expect([topic, payload.id]).toEqual([`x${sourceId}`, `x${sourceId}`]);
        expect(JSON.stringify(body)).toContain(JSON.stringify(ngsi.original));
      }
    });
    await fc.assert(property, { seed: 4, numRuns: 3000 });
    expect(messageCount).toBeGreaterThan(1000);
  });

  it('as name mappings', async () => {
    const text = fc.string({ unit: fc.constantFrom(...'\\QEp{}[]()?i$1&^.*a'.split('')) });
    const rule = fc.record({
      originalService: text,
      newService: text,
      servicePathMappings: fc.oneof(fc.constant([]), fc.jsonValue()),
    });
    let checkedCount = 0;
    const property = fc.property(rule, (item) => {
      const [msg] = tryTranslate(() => createTranslator({ serviceMappings: [item] })(cow)) ?? [];
      if (!msg) return;
      const { originalService, newService } = item;
      const mappedService = msg.ngsi.headers['mapped-fiware-service'];
      expect(msg.payload).toEqual(cow);
      // In this alphabet, only a wildcard, a class or an escape can match "farm".
      if (/^[^.[\\]+$/.test(originalService)) expect(mappedService).toBe('farm');
      else if (originalService === '' && /^[^$\\]+$/.test(newService)) expect(mappedService).toBe(newService);
      else return;
      checkedCount++;
    });
    await fc.assert(property, { seed: 4, numRuns: 1000 });
    expect(checkedCount).toBeGreaterThan(50);
  });
});

describe('a backtracking pattern', () => {
  it.each([
    ['Room(\\d+)', false],
    ['[a*+]{2}\\*\\+', false],
    ['(.*)_(.*)', true],
    ['(a|aa)+', true],
    ['(.*)\\1', true],
    ['\\[a*b*\\]', true],
  ])('is detected from its source: %s', (pattern, costly) =>
    expect(canBacktrack(compileNamePattern(pattern))).toBe(costly),
  );

  it('maps ordinary names, and rejects the notification if a match times out', () => {
    const rules = withRule({ originalEntityId: '(\\w+)+7', newEntityId: 'x$1' });
    expect(applyMappings(rules, createV2Body(cow)).topic).toBe('xcow');
    expect(() => applyMappings(rules, createV2Body(cow, { ...cow, id: 'a'.repeat(60) }))).toThrow(
      /nameMappings takes too long/,
    );
  });
});
