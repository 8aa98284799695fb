import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parsePath } from '../../nodes/http-source/path/parse';
import { selectAll } from '../../nodes/http-source/path/evaluate';
import { createRecordFinder } from '../../nodes/http-source/rows/records';
import { parseInSlices } from '../../nodes/lib/json/parse-in-slices';
import { GatewayError } from '../../nodes/lib/errors';
import { parseJson, parseMessageJson } from '../../nodes/lib/json/parse';

const seeded = { seed: 5, numRuns: 1500 };

describe('JSONPath', () => {
  const document = parseJson(`{
    "d": [{"n": 1, "a": 0, "t": "Ab", "l": [1, 2]}, {"n": 2, "x": {"y": 2}, "t": "cab", "l": []}, {"n": 3, "big": 9007199254740993}],
    "@id": "i", "@odata.nextLink": "u", "a,b": "c", "a.b": "d", "limit": 2, "__proto__": "p"
  }`);
  test.each([
    ['$.d.*.n', [1, 2, 3]],
    ['d[*].n', [1, 2, 3]],
    ['$.d.[*].n', [1, 2, 3]],
    ['$.d[-1].n', [3]],
    ['$.d[-2:].n', [2, 3]],
    ['$.d[:1].n', [1]],
    ['$.d[0:0]', []],
    ['$.d[2, 0].n', [3, 1]],
    ['$..y', [2]],
    ['$..[?(@.y)].y', [2]],
    ['$.@id', ['i']],
    ["$['@odata.nextLink']", ['u']],
    ["$['a,b']", ['c']],
    ['$["a.b"]', ['d']],
    [
      "$.d[1:]['n','t']",
      [
        { n: 2, t: 'cab' },
        { n: 3, t: null },
      ],
    ],
    ['$.__proto__', ['p']],
    ['$.constructor', []],
    ['$.d.length', []],
    ['$.d[?(@.a)].n', [1]],
    ['$.d[?(!@.a)].n', [2, 3]],
    ['$.d[?(@.x.y>1)].n', [2]],
    ['$.d[?(@.n < $.limit)].n', [1]],
    ["$.d[?(@.t in ['Ab', 'z'])].n", [1]],
    ['$.d[?(@.n nin [1,2])].n', [3]],
    ['$.d[?(@.t =~ /a./i)].n', [1]],
    ["$.d[?(@.n == 3 || (@.n >= 1 && @.t != 'Ab'))].n", [2, 3]],
    ['$.d[?(@.big > 9007199254740992)].n', [3]],
    ['$.d[?(@.big == 9007199254740992)].n', []],
    ['$.d[?(@.l.length() > 1)].n', [1]],
    ['$.d[?(@.l empty true)].n', [2]],
    [
      '$.d[?(@.l size 2 && @.l contains 1 && @.l anyof [2] && @.l subsetof [1,2,3] && @.l noneof [4])].n',
      [1],
    ],
  ])('%s', (path, matches) => expect(selectAll(parsePath(path), document)).toEqual(matches));

  test.each([
    [String.raw`$['\u00e9']`, '{"é": 1, "u00e9": 2}', [1]],
    [String.raw`$['a\n']`, String.raw`{"a\n": 1, "an": 2}`, [1]],
    [String.raw`$['it\'s', "\\"]`, String.raw`{"it's": 1, "\\": 2}`, [{ "it's": 1, '\\': 2 }]],
    [String.raw`$[?(@.t == 'a\tb')].n`, String.raw`[{"t": "a\tb", "n": 1}, {"t": "atb", "n": 2}]`, [1]],
    ['$[?(@.a == @.b)].n', '[{"a": {"x": 1, "y": [2]}, "b": {"y": [2.0], "x": 1}, "n": 1}]', [1]],
    ['$[?(@.a == @.b)].n', '[{"a": [9007199254740993], "b": [9007199254740992], "n": 1}]', []],
    ['$[?(@.a == @.b)].n', '[{"a": {"x": 1}, "b": {"x": "1"}, "n": 1}]', []],
    ['$..[?(@.y)].y', '{"a": [{"y": 1}, null, 9007199254740993], "y": 0}', [0, 1]],
    ['$.a[?(@.y)].y', '{"a": {"y": 1, "b": {"y": 2}}}', [1]],
    ['$[*][*]', '[{"*": 1, "b": 2}, [3]]', [1, 2, 3]],
    ['$[*][0]', '["ab", {"0": 1}, [2]]', [2]],
    ['$[*].0', '["ab", {"0": 1}, [2]]', [1]],
    ['$[*].length', '["ab", {"length": 1}, [2]]', [1]],
    ['$[-3]', '[1, 2]', []],
    ['$[?(@ > 1)]', '[0, 1, 2]', [2]],
  ])('%s in %s', (path, json, matches) =>
    expect(selectAll(parsePath(path), parseJson(json))).toEqual(matches),
  );

  test('treats any quoted key as data', async () => {
    const syntax = fc.constantFrom(
      ...`* .. $ ^ ~ @ , ; : ' " \\ \` ( ) ?( [ ] #0 @null() %@% a 0`.split(' '),
    );
    const key = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: syntax, maxLength: 4 }));
    const matchesOnlyKey = (name) => {
      const path = parsePath(`$.d[${JSON.stringify(name)}]`);
      expect(selectAll(path, { d: { other: 0, [name]: 1 } })).toEqual([1]);
      expect(selectAll(path, { d: { other: 0 } })).toEqual([]);
    };
    await fc.assert(fc.property(key, matchesOnlyKey), seeded);
  });

  test.each([
    ['$.d[', /expected a quoted name/],
    ['$.d.sum()', /functions are not supported/],
    ['$.d[0:3:2]', /no step/],
    ['$.d[?(@.a like 1)]', /not an operator/],
    ['$.d[?(process.exit())]', /expected a value/],
    [`$[?(${'('.repeat(5000)}`, /nested more than 64/],
  ])('rejects path %#', (path, cause) => expect(() => parsePath(path)).toThrow(cause));

  test('returns matches or a clear error for any text', async () => {
    const tokens = "$ @ . .. * [ ] ( ) ? ! d n 'n' , : -1 0 == =~ /a/ /(/ in && || true .length()".split(' ');
    const evaluateTokens = (parts) => {
      try {
        selectAll(parsePath(parts.join('')), document);
      } catch (error) {
        expect(error).toBeInstanceOf(GatewayError);
      }
    };
    await fc.assert(
      fc.property(fc.array(fc.constantFrom(...tokens), { maxLength: 14 }), evaluateTokens),
      seeded,
    );
  });
});

describe('jsonField', () => {
  const joinColumns = async (jsonField, document) =>
    (await createRecordFinder({ jsonField })(document)).records;

  test('never shifts a column over a gap', async () => {
    const rows = await joinColumns(
      { n: '$.d[*].u.n', q: '$.d.*.v.q' },
      { d: [{ u: { n: 'A' } }, { v: { q: 7 } }] },
    );
    expect(rows).toEqual([
      { n: 'A', q: null },
      { n: null, q: 7 },
    ]);
  });

  test('joins differently filtered and deep matches by their record', async () => {
    const document = { d: [{ b: 2 }, { a: 1 }, { a: 3, b: 4 }] };
    const rows = [
      { a: null, b: 2 },
      { a: 1, b: null },
      { a: 3, b: 4 },
    ];
    expect(await joinColumns({ a: '$.d[?(@.a)].a', b: '$.d[?(@.b)].b' }, document)).toEqual(rows);
    expect(await joinColumns({ a: '$..a', b: '$..b' }, document)).toEqual(rows);
  });

  test('repeats values from above a list, and keeps a record whose list is empty', async () => {
    const document = {
      day: 'mon',
      g: [
        { id: 1, v: [5, 6] },
        { id: 2, v: [] },
      ],
    };
    expect(await joinColumns({ day: '$.day', id: '$.g[*].id', v: '$.g[*].v[*]' }, document)).toEqual([
      { day: 'mon', id: 1, v: 5 },
      { day: 'mon', id: 1, v: 6 },
      { day: 'mon', id: 2, v: null },
    ]);
  });

  test('joins parallel lists by position, and rejects unequal ones', async () => {
    const columns = { t: '$.time[*]', v: '$.value[*]' };
    expect(await joinColumns(columns, { time: [1, 2], value: [null, 4] })).toEqual([
      { t: 1, v: null },
      { t: 2, v: 4 },
    ]);
    await expect(joinColumns(columns, { time: [1, 2], value: [4] })).rejects.toThrow(
      /"t" and "v".*differ in length/,
    );
  });

  test('takes __proto__ as a column like any other', async () => {
    const rows = await joinColumns(JSON.parse('{"__proto__": "$.d[*].v[*]", "id": "$.d[*].id"}'), {
      d: [{ id: 1, v: [{ x: 1 }] }, { id: 2 }],
    });
    expect(JSON.stringify(rows)).toBe('[{"id":1,"__proto__":{"x":1}},{"id":2,"__proto__":null}]');
  });
});

describe('a large response, parsed in slices', () => {
  const getOutcome = (parse) =>
    Promise.resolve()
      .then(parse)
      .then(JSON.stringify, (error) => error.code);

  test('equals a single parse, also for corrupt input', async () => {
    const value = fc.oneof(
      fc.jsonValue(),
      fc.array(fc.jsonValue()),
      fc.dictionary(fc.constantFrom('a', '1', '__proto__', '"],'), fc.array(fc.jsonValue())),
    );
    const corruption = fc.option(
      fc.tuple(fc.nat(), fc.constantFrom('', ',', '[', ']', '{', '}', '"', ':', '1')),
      { freq: 2 },
    );
    const matchesSingleParse = async (document, spaced, sliceLength, edit) => {
      let text = JSON.stringify(document, null, spaced ? 1 : 0);
      if (edit)
        text =
          text.slice(0, edit[0] % text.length) +
          edit[1] +
          text.slice((edit[0] % text.length) + (edit[0] % 2));
      expect(await getOutcome(() => parseInSlices(text, parseMessageJson, sliceLength))).toBe(
        await getOutcome(() => parseMessageJson(text)),
      );
    };
    await fc.assert(fc.property(value, fc.boolean(), fc.nat(9), corruption, matchesSingleParse), {
      ...seeded,
      numRuns: 500,
    });
  });
});
