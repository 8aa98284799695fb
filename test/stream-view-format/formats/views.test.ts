import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, describe, expect, it } from 'vitest';
import { findFormat, listFormats } from '../../../nodes/stream-view-format/formats/registry';
import { parseViewSchema, toSchemaJson } from '../../../nodes/stream-view-format/formats/schema';
import { fromStoredFormat, toStoredFormat } from '../../../nodes/stream-view-format/formats/stored-format';
import { toFormatJson, resolveFormat } from '../../../nodes/stream-view-format/formats/resolve';
import { ARRIVAL_TIME, parseEvents, SEEDED } from './support';

describe("a view's format", () => {
  it('reads back from its JSON form unchanged', () => {
    const format = resolveFormat({
      name: 'CSV',
      schema: 'id long not null, tags array<string>',
      settings: { header: true, drop: 'id' },
    });
    expect(toFormatJson(format)).toEqual({
      name: 'csv',
      schema: {
        type: 'record',
        name: 'rec',
        fields: [
          { name: 'id', type: 'long' },
          { name: 'tags', type: [{ type: 'array', items: ['string', 'null'] }, 'null'] },
        ],
      },
      settings: { header: 'true', drop: 'id' },
    });
    expect(resolveFormat(toFormatJson(format))).toEqual(format);
  });

  it('has the stored form that version 0.1.0 wrote', () => {
    const format = resolveFormat({
      name: 'csv',
      schema: 'day date not null',
      settings: { on_error: 'skip', date_order: 'dmy' },
    });
    const fields = '[{"name":"day","type":{"kind":"date","notNull":true}}]';
    const stored = `{"name":"csv","settings":{"on_error":"skip","date_order":"dmy"},"schema":${fields},"columns":${fields},"onError":"skip","dateOrder":"dmy","fingerprint":"${format.fingerprint}"}`;
    expect(JSON.stringify(toStoredFormat(format))).toBe(stored);
    expect(fromStoredFormat(JSON.parse(stored))).toEqual(format);
  });

  it.each([
    [{ name: 'xml' }, 'no format "xml"; choose one of text, csv'],
    [{ name: 'avro' }, 'needs a schema'],
    [{ name: 'text', schema: 'a string, b string' }, 'exactly one column'],
    [{ name: 'csv', schema: 'a int, A int' }, 'twice'],
    [{ name: 'csv', schema: '_ts int' }, 'reserved'],
    [{ name: 'csv', schema: { type: 'record', fields: [] } }, 'at least one field'],
    [{ name: 'csv', schema: { fields: [{ name: 'a', type: 'nope' }] } }, '"nope" is not a type'],
    [{ name: 'csv', settings: { delimeter: ';' } }, 'no setting "delimeter"'],
    [{ name: 'csv', settings: { on_error: 'ignore' } }, 'must be one of'],
    [{ name: 'csv', settings: { charset: 'klingon' } }, 'no charset'],
    [{ name: 'csv', settings: { drop: 'x' } }, 'drop names "x"'],
    [{ name: 'csv', settings: { drop: 'body' } }, 'leaves no column'],
    [{ name: 'csv', settings: { mapping: '0:x' } }, 'not in the schema'],
  ])('rejects %j', (spec, reason) => {
    expect(() => resolveFormat(spec)).toThrow(
      expect.objectContaining({
        code: expect.stringMatching(/^invalid_(?:format|schema)$/),
        message: expect.stringContaining(reason),
      }),
    );
  });

  it('keeps any schema through its JSON form', async () => {
    const { type } = fc.letrec<Record<string, string>>((tie) => ({
      shape: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(
          'int',
          'long',
          'uint8',
          'float',
          'string',
          'bytes',
          'decimal(9,2)',
          'timestamp',
          'json',
          'enum{a,b}',
          'union<int,string>',
        ),
        tie('type').map((items) => `array<${items}>`),
        tie('type').map((values) => `map<int,${values}>`),
        fc.tuple(tie('type'), tie('type')).map(([x, y]) => `record<x:${x},\`y z\`:${y}>`),
      ),
      type: fc.tuple(tie('shape'), fc.constantFrom('', ' not null')).map((parts) => parts.join('')),
    }));
    const withoutBranchNulls = (fields) => JSON.stringify(fields).replaceAll(',"notNull":false', '');
    await fc.assert(
      fc.property(type, (text) => {
        const fields = parseViewSchema(`a ${text}`);
        expect(withoutBranchNulls(parseViewSchema(JSON.stringify(toSchemaJson(fields))))).toBe(
          withoutBranchNulls(fields),
        );
      }),
      SEEDED,
    );
  });

  it('reads any JSON as a schema, or rejects it clearly', async () => {
    await fc.assert(
      fc.property(fc.jsonValue(), (type) => {
        try {
          expect(parseViewSchema({ fields: [{ name: 'a', type }] })).toHaveLength(1);
        } catch (error) {
          expect(error.code).toMatch(/^(?:invalid|malformed)_/);
        }
      }),
      SEEDED,
    );
  });
});

describe("users' formats", () => {
  const formatsDirectory = mkdtempSync(join(tmpdir(), 'formats-'));
  afterAll(() => rmSync(formatsDirectory, { recursive: true }));

  function installPlugin(name, code, manifest = { name, description: 'A test.', schema: 'v string' }) {
    mkdirSync(join(formatsDirectory, name), { recursive: true });
    writeFileSync(
      join(formatsDirectory, name, 'format.json'),
      typeof manifest === 'string' ? manifest : JSON.stringify(manifest),
    );
    writeFileSync(join(formatsDirectory, name, 'index.js'), code);
  }
  const createPluginSource = (body) =>
    `exports.create = (settings, schema) => ({ parse(event) { ${body} } });`;

  it('passes a plugin its settings, schema and event', () => {
    installPlugin(
      'echo',
      createPluginSource(
        'return [event.body.toString("hex"), event.headers.h, event.timestamp, settings.s, schema[0].name].map((v) => ({ v }));',
      ),
    );
    const { rows } = parseEvents(
      { name: 'Echo', settings: { s: 1 } },
      [{ body: 'a', headers: { h: 'x' } }],
      formatsDirectory,
    );
    expect(rows.map(({ v }) => v)).toEqual(['61', 'x', String(ARRIVAL_TIME), '1', 'v']);
  });

  it('lists and resolves a plugin without running it', () => {
    installPlugin('throwing', 'throw new Error("ran");');
    expect(findFormat('throwing', formatsDirectory)).toMatchObject({
      description: 'A test.',
      schema: [{ name: 'v' }],
    });
    expect(resolveFormat({ name: 'throwing' }, formatsDirectory).columns).toHaveLength(1);
    expect(() => parseEvents({ name: 'throwing' }, [], formatsDirectory)).toThrow(
      'The format "throwing" failed to start: ran',
    );
  });

  it('lists an invalid plugin with its error', () => {
    installPlugin('cut', '', '{"name":');
    installPlugin('undescribed', '', { name: 'undescribed' });
    installPlugin('variant', '', { name: 'csv', description: 'Mine.' });
    const problems = listFormats(formatsDirectory).flatMap(({ problem }) => problem ?? []);
    expect(problems).toEqual([
      expect.stringContaining('Malformed JSON'),
      expect.stringContaining('"description"'),
      expect.stringContaining('another format has'),
    ]);
    expect(() => resolveFormat({ name: 'undescribed' }, formatsDirectory)).toThrow('"description"');
  });

  it('changes the fingerprint, and runs the new code, when any file of a plugin changes', () => {
    installPlugin('parts', createPluginSource('return { v: require("./part") };'));
    const versions = ['1', '22'].map((value) => {
      writeFileSync(join(formatsDirectory, 'parts', 'part.js'), `module.exports = ${value};`);
      return [
        resolveFormat({ name: 'parts' }, formatsDirectory).fingerprint,
        parseEvents({ name: 'parts' }, ['x'], formatsDirectory).rows[0].v,
      ];
    });
    expect(versions.map(([, v]) => v)).toEqual(['1', '22']);
    expect(versions[0][0]).not.toBe(versions[1][0]);
    expect(resolveFormat({ name: 'parts' }, formatsDirectory).fingerprint).toBe(versions[1][0]);
  });

  it.each([
    ['throw new Error("no good");', 'no good'],
    ['return 7;', 'returned a Number'],
    ['return Promise.reject(new Error("late"));', 'returned a Promise'],
  ])('fails only the event on %s', (body, reason) => {
    installPlugin('unreliable', createPluginSource(`if (event.text === "ok") return { v: "ok" }; ${body}`));
    expect(parseEvents({ name: 'unreliable' }, ['x', 'ok'], formatsDirectory)).toEqual({
      rows: [{ v: 'ok' }],
      errors: [expect.stringContaining(reason)],
    });
  });

  it('runs the plugin that the manual shows', () => {
    const page = readFileSync('docs/writing-a-format.md', 'utf8');
    const getCodeBlock = (language) => page.split(`\`\`\`${language}\n`)[1].split('```')[0];
    installPlugin('readings', getCodeBlock('js'), getCodeBlock('json'));
    expect(parseEvents({ name: 'readings' }, ['A 1.5 2', 'B'], formatsDirectory)).toEqual({
      rows: [
        { station: 'A', value: 1.5 },
        { station: 'A', value: 2 },
      ],
      errors: ['The line has no reading.'],
    });
  });

  it('ships an example that works', () => {
    const lines = ['# note', 'time=2024-02-03T04:05:06Z level=warn msg="tank \\"A\\" low"', 'noise'];
    expect(parseEvents({ name: 'key-value' }, lines, 'formats')).toEqual({
      rows: [{ time: '2024-02-03T04:05:06Z', level: 'warn', msg: 'tank "A" low' }],
      errors: ['The line has no key=value pair.'],
    });
  });
});
