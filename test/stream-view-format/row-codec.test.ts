import { DuckDBInstance } from '@duckdb/node-api';
import * as fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { parseSchema } from '../../nodes/lib/schema/parse';
import { TableAppender } from '../../nodes/stream-view-format/engine/table-appender';
import { resolveFormat } from '../../nodes/stream-view-format/formats/resolve';
import { RowParser } from '../../nodes/stream-view-format/formats/row-parser';
import { FlatJsonReader } from '../../nodes/stream-view-format/parser-pool/flat-json';
import { ColumnEncoder } from '../../nodes/stream-view-format/row-codec/column-encoder';
import { toSqlType } from '../../nodes/stream-view-format/row-codec/sql-types';

const timestamp = fc
  .tuple(
    fc.date({ min: new Date('0001-01-02'), max: new Date('9999-12-30'), noInvalidDate: true }),
    fc.constantFrom('', '.5', '.000001', '.123456'),
    fc.constantFrom('', 'Z', '+05:30', '-11:00'),
  )
  .map(([date, fraction, offset]) => date.toISOString().slice(0, 19) + fraction + offset);
const toMessageInteger = (value) => (Number.isSafeInteger(Number(value)) ? Number(value) : String(value));

it.each<[string, fc.Arbitrary<unknown>]>([
  ['string', fc.string({ unit: fc.constantFrom('a', 'b', '\0', 'é', '😀'), maxLength: 15 })],
  ['timestamp', timestamp],
  ['boolean', fc.boolean()],
  ['uint8', fc.nat(255)],
  ['smallint', fc.integer({ min: -32_768, max: 32_767 })],
  ['uint32', fc.maxSafeNat().map((value) => value % 2 ** 32)],
  ['long', fc.oneof(fc.maxSafeInteger(), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(toMessageInteger))],
  ['uint64', fc.bigInt(0n, 2n ** 64n - 1n).map(toMessageInteger)],
  ['double', fc.double()],
  ['decimal(12,3)', fc.integer().map((value) => (value / 1000).toFixed(3))],
])("encodes a %s as DuckDB's own cast reads its text", async (typeName, arbitrary) => {
  const instance = await DuckDBInstance.create(':memory:', { threads: '1' });
  const connection = await instance.connect();
  onTestFinished(() => {
    connection.closeSync();
    instance.closeSync();
  });
  const [value, text] = parseSchema(`value ${typeName}, text string`).map(({ type }) => type);
  const samples = await Array.fromAsync(await fc.sample(fc.option(arbitrary), { seed: 1, numRuns: 1200 }));
  // Repeated values, several vectors, and NULLs past the end of the buffers.
  const values = [...samples.flatMap((sample) => [sample, sample]), ...Array(5000).fill(null)];
  const encoders = [new ColumnEncoder(value), new ColumnEncoder(text)];
  values.forEach(
    (item, rowIndex) =>
      item === null || [item, String(item)].forEach((cell, index) => encoders[index].set(rowIndex, cell)),
  );
  await connection.run(`SET TimeZone = 'UTC'; CREATE TABLE t (value ${toSqlType(value)}, text VARCHAR)`);
  const appender = new TableAppender(connection, 'main', 't', [value, text]);
  await appender.append({ rowCount: values.length, columns: encoders.map((encoder) => encoder.finish()) });
  appender.flush();
  appender.close();
  const result = await connection.runAndReadAll(
    `SELECT text, value IS NOT DISTINCT FROM text::${toSqlType(value)} FROM t`,
  );
  expect(result.getRows()).toEqual(values.map((item) => [item === null ? null : String(item), true]));
});

it('reads a JSON event exactly as the json format does, or declines it', async () => {
  const schema =
    's string, n double, i int not null, d decimal(6,2), b boolean, t timestamp, f float, l array<int>';
  const format = resolveFormat({ name: 'json', schema });
  const [general, flat] = [new RowParser(format, { exact: true }), new FlatJsonReader(format)];
  const number = fc.oneof(
    fc.stringMatching(/^-?\d{1,3}(\.\d{1,2})?$/),
    fc.stringMatching(/^-?\d{0,10}\.?\d{0,10}(e-?\d)?$/),
  );
  const other = fc.constantFrom(
    'true',
    'false',
    'null',
    'nul',
    'NaN',
    '"17"',
    '"é"',
    '"a\\n"',
    '"',
    '""',
    '[1]',
    '{}',
    '-0',
    '"2024-02-30T00:00:00Z"',
  );
  const property = fc.oneof(
    { weight: 3, arbitrary: fc.tuple(fc.constantFrom('n', 'd', 'f', 'x'), number) },
    fc.tuple(
      fc.constant('t'),
      timestamp.map((text) => `"${text}"`),
    ),
    fc.tuple(fc.constantFrom(...'snidbtflxSN'.split(''), '', '__proto__'), fc.oneof(number, other)),
  );
  const event = fc
    .tuple(
      fc.array(property, { maxLength: 3 }),
      fc.constantFrom(',', ', '),
      fc.constantFrom('}', '}', '}', '}', '', '}}', ',}', '} '),
    )
    .map(
      ([properties, comma, end]) =>
        `{${[['i', '1'], ...properties].map(([key, text]) => `"${key}":${text}`).join(comma)}${end}`,
    );
  // The decimal's scale decides its trailing zeros in SQL.
  const normalize = (rows) => rows.map((row) => row.with(3, row[3] === null ? null : Number(row[3])));
  let acceptedCount = 0;
  await fc.assert(
    fc.property(fc.array(event, { minLength: 10 }), (texts) => {
      const bytes = Buffer.from(`${texts.flatMap((text) => [text, text]).join('\n')}\n"}`);
      let end = -1;
      for (const text of texts.flatMap((item) => [item, item])) {
        const start = end + 1;
        end = start + Buffer.byteLength(text);
        if (!flat.read(bytes, bytes.toString('latin1'), start, end)) continue;
        acceptedCount++;
        const { rows, error } = general.parse(text, {}, 0);
        expect({ rows: normalize(flat.rows), error: null }).toEqual({ rows: normalize(rows), error });
      }
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(acceptedCount).toBeGreaterThan(500);
});
