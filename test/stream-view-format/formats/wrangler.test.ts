import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseEvents, parseFile, SEEDED } from './support';

const runRecipe = (recipe, schema, ...events) =>
  parseEvents({ name: 'wrangler', schema, settings: { recipe } }, events);
const createJsonSchema = (row) =>
  Object.keys(row)
    .map((name) => `${name} json`)
    .join(', ');
const evaluate = (expression, values = {}) =>
  runRecipe(
    `parse-as-json :body; set-headers :a,:b; set-column :v exp:{${expression}}`,
    'v json',
    JSON.stringify({ a: null, b: null, ...values }),
  );

describe('wrangler directives', () => {
  it.each([
    [`parse-as-csv :body '\\t'`, 'a\t"b\tc"', [{ body_1: 'a', body_2: 'b\tc' }]],
    [
      `parse-as-csv :body ',' true`,
      'x,y z\n1,2\n3',
      [
        { x: '1', y_z: '2' },
        { x: '3', y_z: null },
      ],
    ],
    ['parse-as-json :body', '{"a":{"b":9007199254740993}}', [{ body_a_b: '9007199254740993', body: null }]],
    ['parse-as-json :body 1', '{"a":{"b":1}}', [{ body_a: { b: 1 } }]],
    ['parse-as-json :body', '[{"a":1},{"a":2}]', [{ body_a: 1 }, { body_a: 2 }]],
    [`parse-as-fixed-length :body 2,5 '_'`, 'ABcd___', [{ body_1: 'AB', body_2: 'cd' }]],
    [
      `parse-as-log :body '%h %t "%r" %>s "%{User-Agent}i"'`,
      'gw [03/Feb/2024:04:05:06 +0100] "GET /" 200 "x y"',
      [
        {
          remote_host: 'gw',
          request: 'GET /',
          status: '200',
          user_agent: 'x y',
          time: '2024-02-03T04:05:06+01:00',
        },
      ],
    ],
    [
      `parse-as-log :body '$remote_addr [$time_local] $status'`,
      'gw [03/Feb/2024:04:05:06 +0100] 200',
      [{ remote_addr: 'gw', status: '200' }],
    ],
    [
      `parse-as-simple-date :body 'dd MMM yy h:mm a'`,
      '03 Feb 24 4:05 PM',
      [{ body: '2024-02-03T16:05:00Z' }],
    ],
    [
      `parse-as-simple-date :body "yyyyMMdd'T'HHmmssZ"`,
      '20240203T040506+0100',
      [{ body: '2024-02-03T04:05:06+01:00' }],
    ],
    [`parse-timestamp :body 'seconds'`, '1706933106.5', [{ body: '2024-02-03T04:05:06.5Z' }]],
    [
      `parse-timestamp :body; format-date :body 'EEE d MMMM yyyy, HH:mm:ss.SSS XXX'`,
      '1706933106007',
      [{ body: 'Sat 3 February 2024, 04:05:06.007 Z' }],
    ],
    [`split-to-columns :body '(\\s)+'`, 'a  b', [{ body_1: 'a', body_2: 'b', body_3: null }]],
    [`split-to-rows :body ';'`, 'a;b', [{ body: 'a' }, { body: 'b' }]],
    [`extract-regex-groups :body '(\\w)=(\\d)'`, 'a=1 b=2', [{ body_1_1: 'a', body_2_2: '2' }]],
    [
      'split-url :body',
      'http://u@example.org:80/a?b=1#c',
      [
        {
          body_protocol: 'http',
          body_authority: 'u@example.org:80',
          body_host: 'example.org',
          body_port: 80,
          body_path: '/a',
          body_filename: '/a?b=1',
          body_query: 'b=1',
        },
      ],
    ],
    [`cut-character :body :b '1-3,5'`, 'abcdef', [{ b: 'abce' }]],
    [`find-and-replace :body 's/(a)\\//[\\1&]$/g'`, 'a/a/', [{ body: '[aa/]$[aa/]$' }]],
    [
      'copy :body :l; copy :body :r; ltrim :l; rtrim :r; trim :body',
      ' a ',
      [{ l: 'a ', r: ' a', body: 'a' }],
    ],
    [
      'copy :body :l\ncopy :body :u // both\nlowercase :l\nuppercase :u\ntitlecase :body',
      'éL río',
      [{ l: 'él río', u: 'ÉL RÍO', body: 'Él Río' }],
    ],
    ['url-decode :body', 'a+b%C3%A9', [{ body: 'a bé' }]],
    [`fill-null-or-empty :body 'x'; fill-null-or-empty :n 'y'`, '', [{ body: 'x', n: 'y' }]],
    ['set-type :body long; set-column :n exp:{body + 2}', '9007199254740993', [{ n: '9007199254740995' }]],
    [
      'parse-as-csv :body; drop :body; set-headers :a,:b; rename :b :c; keep :c',
      '1,2',
      [{ a: null, c: '2' }],
    ],
    [`parse-as-csv :body; merge :body_1 :body_2 :m '-'; copy :m :body true`, '1,2', [{ body: '1-2' }]],
    [`rename :body :' Unit Price!'; cleanse-column-names`, '1', [{ unit_price_: '1' }]],
    [
      `split-to-rows :body ','; filter-row exp:{body > 9}; filter-row exp:{body > 1} false`,
      '1,2,10',
      [{ body: '2' }],
    ],
    [
      `split-to-rows :body ','; filter-by-regex if-matched :body 'a'; filter-by-regex if-not-matched :body 'a.*'`,
      'a,ab,b',
      [{ body: 'ab' }],
    ],
    [`mask-number :body 'xx-##'`, '12-3456', [{ body: 'xx-34' }]],
  ])('%s', (recipe, event, rows) => {
    expect(runRecipe(recipe, createJsonSchema(rows[0]), event)).toEqual({ rows, errors: [] });
  });

  it.each([
    ['parse-as-csv body ,', 'a,b', [{ body_2: 'b' }]],
    ['parse-as-csv body ; true', 'x;y\n1;2', [{ y: '2' }]],
    ['parse-as-csv body \\t false; keep body_2', 'a\tb', [{ body_2: 'b', body_1: null }]],
    ['parse-as-fixed-length body 1,3 _', 'ab__', [{ body_2: 'b' }]],
    ['parse-as-log body %h "%r" %>s', 'gw "GET /" 200', [{ request: 'GET /', status: '200' }]],
    [
      "parse-as-simple-date body yyyy-MM-dd'T'HH:mm\nformat-date body EEE, d MMM",
      '2025-03-03T10:00',
      [{ body: 'Mon, 3 Mar' }],
    ],
    ['split-to-columns body \\|', 'a|b', [{ body_2: 'b' }]],
    ['split-to-rows body ,\r\nuppercase body', 'a,b', [{ body: 'A' }, { body: 'B' }]],
    ['extract-regex-groups body [^(]+\\(([0-9]{4})\\).*', 'Up (2009)', [{ body_1_1: '2009' }]],
    ['cut-character body part -c 1,3-', 'abcd', [{ part: 'acd' }]],
    ['find-and-replace body s/; #//g // a comment', 'a; #b', [{ body: 'ab' }]],
    ['fill-null-or-empty town Not known; trim body', ' a', [{ town: 'Not known', body: 'a' }]],
    ['mask-number body ##-XX', '12-34', [{ body: '12-XX' }]],
    ["copy body b\nmerge body b both '''", 'a', [{ both: "a'a" }]],
    ["set-column size body > 21 ? 'big' : 'small'", '30', [{ size: 'big' }]],
    ['set column twice body * 2\nset columns a,b', '4', [{ a: '4', b: 8 }]],
    [
      'split-to-rows body ,\nfilter-row-if-true body > 2\nfilter-row-if-false body > 1',
      '1,2,3',
      [{ body: '2' }],
    ],
    [
      'split-to-rows body ,\nfilter-row-if-matched body a+\nfilter-row-if-not-matched body a.',
      'aa,ab,b',
      [{ body: 'ab' }],
    ],
    [
      "split-to-rows body ,\nfilter-rows-on condition-true body == 'a'\nfilter-rows-on regex-match body b\nfilter-rows-on empty-or-null-columns body",
      'a,b,,c',
      [{ body: 'c' }],
    ],
  ])('accepts unquoted arguments: %j', (recipe, event, rows) => {
    expect(runRecipe(recipe, createJsonSchema(rows[0]), event)).toEqual({ rows, errors: [] });
  });

  it.each([
    ['body < 1 || body > 130', '0', 'The row meets body < 1 || body > 130.'],
    ["body < 1 'Out of range'", '0', 'Out of range'],
    ["body == 'a' or body eq 'b'", 'b', "The row meets body == 'a' or body eq 'b'."],
    ['body != null not_null', '', 'The row meets body != null.'],
    ["body.isEmpty is_empty 'No value'", '', 'No value'],
    ["exp:{ body.isEmpty() } is_empty 'No value'", '', 'No value'],
  ])('separates condition, metric and reason in send-to-error %s', (args, event, reason) => {
    expect(runRecipe(`send-to-error ${args}`, 'body string', event).errors).toEqual([
      `Directive 1 (send-to-error): ${reason}`,
    ]);
  });

  it("takes names from an uploaded file's header row", () => {
    const spec = {
      name: 'wrangler',
      schema: 'n int, day date',
      settings: { recipe: `parse-as-csv :body ';' true; parse-as-simple-date :day 'd.M.yyyy'` },
    };
    expect(parseFile(spec, 'day;n\n3.2.2024;7\n4.2.2024;')).toEqual({
      rows: [
        { n: 7, day: '2024-02-03' },
        { n: null, day: '2024-02-04' },
      ],
      errors: [],
    });
  });

  it('runs the recipe that the manual shows', () => {
    const [recipe] = /^parse-as-csv[^`]+/m.exec(readFileSync('docs/formats.md', 'utf8')) ?? [];
    expect(
      runRecipe(recipe, 'tank string, m3 decimal, day date', 'A;1250;03.02.2024', 'B;-1;03.02.2024'),
    ).toEqual({
      rows: [{ tank: 'A', m3: '1.25', day: '2024-02-03' }],
      errors: [expect.stringContaining('litres < 0')],
    });
  });

  it('fails one row with its reason, and keeps the others', () => {
    expect(runRecipe(`split-to-rows :body ','; send-to-error exp:{body < 0}`, 'body int', '1,-2,3')).toEqual({
      rows: [{ body: 1 }, { body: 3 }],
      errors: ['Directive 2 (send-to-error): The row meets body < 0.'],
    });
  });

  it.each([
    ['parse-as-fixed-length :body 2,5', 'abc', 'has 3 characters, not 7'],
    [`parse-as-simple-date :body 'yyyy-MM-dd'`, '2023-02-29', 'no such date'],
    ['set-type :body int', '1.5', 'fraction'],
    ['copy :body :body', 'a', 'add true to overwrite'],
    ['trim :nope', 'a', 'no column "nope"'],
  ])('%s reports %s', (recipe, event, reason) => {
    expect(runRecipe(recipe, 'body string', event)).toEqual({
      rows: [],
      errors: [expect.stringContaining(reason)],
    });
  });

  it.each([
    ['explode :body', 'no such directive'],
    ['trim :a; rename :a', 'Directive 2 (rename): Expected a column'],
    ['trim :a :b', 'Unexpected argument "b"'],
    [`split-to-rows :a 'x`, 'unclosed quote'],
    ['set-column :a exp:{1 +}', 'Directive 1'],
  ])('rejects the recipe %s', (recipe, reason) => {
    expect(() => runRecipe(recipe, 'body string')).toThrow(reason);
  });

  it('runs any recipe, or rejects it clearly', async () => {
    const words = [
      'parse-as-csv',
      'set-column',
      'keep',
      'cut-character',
      'parse-as-log',
      'format-date',
      ':body',
      ':a',
      "','",
      "'%h'",
      'exp:{',
      '}',
      '1',
      '+',
      ';',
      "'",
      'true',
    ];
    await fc.assert(
      fc.property(fc.array(fc.constantFrom(...words), { maxLength: 5 }), (parts) => {
        let reason;
        try {
          reason = runRecipe(parts.join(' '), 'body string', 'a,b').errors.join();
        } catch (error) {
          expect(error.code).toBe('invalid_format');
          reason = error.message;
        }
        expect(reason).not.toMatch(/undefined|is not a function/);
      }),
      { ...SEEDED, numRuns: 1000 },
    );
  });

  it('reads back any time that it wrote', async () => {
    const pattern = `"EEEE, d MMM yyyy 'at' hh:mm:ss.SSS a Z"`;
    await fc.assert(
      fc.property(fc.integer({ min: -2e12, max: 4e12 }), (time) => {
        const { rows } = runRecipe(
          `parse-timestamp :body; format-date :body ${pattern}; parse-as-simple-date :body ${pattern}`,
          'body timestamp',
          String(time),
        );
        expect(Date.parse(rows[0].body)).toBe(time);
      }),
      SEEDED,
    );
  });
});

describe('wrangler expressions', () => {
  it.each([
    ['0.1 + 0.2', {}, 0.3],
    ['a * 2 + 1', { a: '21' }, 43],
    ['a + b', { a: '1', b: '2' }, '12'],
    ['7 / 2 - 7 % 2', {}, 2.5],
    ['a * 2', {}, null],
    ['a > 9 and not (b eq "x") ? "hi" : "lo"', { a: '10', b: 'y' }, 'hi'],
    ['a =~ "\\d+" && a =^ "1" && b =~ ["x", "y"]', { a: '12', b: 'y' }, true],
    ['string:upperCase(a) + a.substring(1).length()', { a: 'abc' }, 'ABC2'],
    ['math:round(a, 1) + math:floor(-0.5)', { a: '1.25' }, 0.3],
    ['empty(a) || a[0] == 1', { a: [1] }, true],
    ['a ?? "}"', {}, '}'],
  ])('%s', (expression, values, v) => {
    expect(evaluate(expression, values)).toEqual({ rows: [{ v }], errors: [] });
  });

  it('cannot access host objects', () => {
    for (const expression of ['a.constructor', 'a["__pro" + "to__"]', 'this.constructor', 'b.map'])
      expect(evaluate(expression, { a: 'x', b: [] }).rows).toEqual([{ v: null }]);
    expect(evaluate('process.pid').errors[0]).toContain('no column "process"');
    for (const expression of ['a.constructor("1")', 'a["trim"]()', 'require("fs")', 'a.trim()()'])
      expect(() => evaluate(expression)).toThrow('Directive 3');
  });

  it('computes with integers of any size exactly', async () => {
    const big = fc.bigInt({ min: -(10n ** 25n), max: 10n ** 25n });
    await fc.assert(
      fc.property(big, big, (a, b) => {
        const { rows } = runRecipe(
          'parse-as-csv :body; set-column :v exp:{body_1 * body_2 - body_1}',
          'v string',
          `${a},${b}`,
        );
        expect(rows).toEqual([{ v: String(a * b - a) }]);
      }),
      SEEDED,
    );
  });
});
