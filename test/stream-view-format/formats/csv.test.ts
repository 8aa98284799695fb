import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseEvents, parseFile, SEEDED } from './support';

const PRICES = { name: 'csv', schema: 'name string, qty int, price double' };
const ROWS = [
  { name: 'Bolt', qty: 7, price: 1.5 },
  { name: 'Nut, big', qty: 1200, price: 1234.25 },
];

describe('csv events', () => {
  it('keeps a quoted separator, quote and line break in one cell', () => {
    expect(parseEvents({ name: 'csv' }, ['7,"a, ""b""\nc",9']).rows).toEqual([
      { body: ['7', 'a, "b"\nc', '9'] },
    ]);
  });

  it('keeps every digit of a long', () => {
    expect(parseEvents({ name: 'csv', schema: 'n long' }, ['9007199254740993']).rows).toEqual([
      { n: '9007199254740993' },
    ]);
  });

  it.each([
    ['null', [1, null, 3], 1],
    ['skip', [1, 3], 1],
    ['text', ['1', 'x', '3'], 0],
  ])('with on_error=%s, never reads a bad cell as 0', (on_error, values, failures) => {
    const { rows, errors } = parseEvents({ name: 'csv', schema: 'n int', settings: { on_error } }, [
      '1',
      'x',
      '3',
    ]);
    expect(rows.map(({ n }) => n)).toEqual(values);
    expect(errors).toEqual(Array(failures).fill('Field "n": "x" does not fit type int.'));
  });

  it('omits a row whose required cell is empty, and says so', () => {
    const { rows, errors } = parseEvents({ name: 'csv', schema: 'a string not null, n int not null' }, [
      ',1',
      'x,',
    ]);
    expect(rows).toEqual([{ a: '', n: 1 }]);
    expect(errors).toEqual([expect.stringContaining('Field "n"')]);
  });

  it('ignores extra cells, nulls missing ones, and puts the remaining cells in a last array column', () => {
    expect(parseEvents(PRICES, ['a,1,2,extra', 'b']).rows).toEqual([
      { name: 'a', qty: 1, price: 2 },
      { name: 'b', qty: null, price: null },
    ]);
    expect(parseEvents({ name: 'csv', schema: 'a int, rest array<string>' }, ['1,x,y']).rows).toEqual([
      { a: 1, rest: ['x', 'y'] },
    ]);
  });

  it('follows a mapping, a delimiter of several characters, and drop', () => {
    const settings = { mapping: '2:price,0:name', delimiter: '::', drop: 'qty' };
    expect(parseEvents({ ...PRICES, settings }, ['X::5::1.5']).rows).toEqual([{ name: 'X', price: 1.5 }]);
  });

  it('names the cause of another separator, an open quote and an ambiguous number', () => {
    expect(parseEvents(PRICES, ['a;1;2', '"a,1,2', 'a,1,"1,234"', 'a,1.000,1']).errors).toEqual([
      expect.stringContaining('set delimiter'),
      expect.stringContaining('not closed'),
      expect.stringContaining('could be 1234 or 1.234; set decimal'),
      expect.stringContaining('could be 1.000 or 1000; set decimal'),
    ]);
  });

  it('reads numbers by the decimal separator that is set, and rejects the other', () => {
    const { rows, errors } = parseEvents({ ...PRICES, settings: { decimal: ',', delimiter: ';' } }, [
      'a;1.000;1,234',
      'b;1;1.5',
    ]);
    expect(rows[0]).toEqual({ name: 'a', qty: 1000, price: 1.234 });
    expect(errors).toEqual([expect.stringContaining('"1.5" is not a number')]);
  });

  it('does not split a single event with semicolons at its decimal commas', () => {
    expect(parseEvents({ name: 'csv', schema: 'name string, n double' }, ['a;1,5', 'a;b,5'])).toEqual({
      rows: [{ name: 'a;b', n: 5 }],
      errors: [expect.stringContaining('set delimiter')],
    });
  });

  it('skips a header row that is sent as an event of its own', () => {
    expect(parseEvents(PRICES, ['Name,Qty,Price', 'Bolt,7,1.5'])).toEqual({ rows: [ROWS[0]], errors: [] });
  });

  it('treats __proto__ as an ordinary column', () => {
    const { rows } = parseEvents({ name: 'csv', schema: '__proto__ string, constructor int' }, ['a,1']);
    expect(JSON.stringify(rows)).toBe('[{"__proto__":"a","constructor":1}]');
  });
});

describe('csv files', () => {
  it.each([
    ['a header row', 'name,qty,price\nBolt,7,1.5\n"Nut, big",1200,1234.25\n'],
    ['no header row', 'Bolt,7,1.5\n"Nut, big",1200,1234.25'],
    [
      "Excel's semicolons and decimal commas",
      '\ufeffName;Qty;Price\r\nBolt;7;1,5\r\nNut, big;1.200;1.234,25\r\n',
    ],
    ['a sep= line', 'sep=;\nname;qty;price\nBolt;7;1,5\nNut, big;1200;1234,25'],
    [
      'titles and empty rows',
      'Stock, spring\n\nBy Ana,,\n,,\nname,qty,price\nBolt,7,1.5\n,,\n"Nut, big",1200,1234.25\n',
    ],
    ['columns in another order', 'PRICE,note,name,qty\n1.5,x,Bolt,7\n"1,234.25",y,"Nut, big","1,200"'],
    ['a column spelled differently', 'name,qty,Price (EUR)\nBolt,7,1.5\n"Nut, big",1200,1234.25'],
    ['a space after each separator', 'qty, name, price\n7, Bolt, 1.5\n1200, "Nut, big", 1234.25'],
    ['tabs and CR', 'name\tqty\tprice\rBolt\t7\t1.5\rNut, big\t1200\t1234.25\r'],
    ['separators after the last cell', 'name,qty,price\nBolt,7,1.5,\n"Nut, big",1200,1234.25,'],
    ['UTF-16', Buffer.from('\ufeffname\tqty\tprice\r\nBolt\t7\t1.5\r\nNut, big\t1200\t1234.25', 'utf16le')],
  ])('reads a file with %s', (_description, file) => {
    expect(parseFile(PRICES, file)).toEqual({ rows: ROWS, errors: [] });
  });

  it('finds the table in a file sent as plain text', () => {
    expect(parseFile(PRICES, 'qty;name;price\n7;Bolt;1,5\n1200;Nut, big;1234,25', 'text/plain').rows).toEqual(
      ROWS,
    );
  });

  it('accepts an unknown first row as a header only when told to', () => {
    const file = 'a,b,c\nBolt,7,1.5';
    expect(parseFile({ ...PRICES, settings: { header: true } }, file)).toEqual({
      rows: [ROWS[0]],
      errors: [],
    });
    expect(parseFile(PRICES, file).errors).toHaveLength(1);
    expect(parseFile({ name: 'csv', settings: { header: false } }, file).rows).toHaveLength(2);
  });

  it('reports a column that the header lacks, and a row wider than the header', () => {
    expect(parseFile(PRICES, 'qty,name\n7,Bolt').errors).toEqual([
      expect.stringContaining('"price": the header row has no such'),
    ]);
    expect(parseFile(PRICES, 'name,qty,price\nBolt,7,1.5\nNut, big,1,2').errors).toEqual([
      'The row has 4 cells, but the header row has 3.',
    ]);
  });

  it.each([
    ['day;Stückpreis;Anzahl', { day: '2025-03-03', menge: null, preis: null }, ['menge', 'preis']],
    ['day;menge;Anzahl', { day: '2025-03-03', menge: 2, preis: null }, ['preis']],
    ['day;2024;2025', { day: '2025-03-03', menge: null, preis: null }, ['menge', 'preis']],
  ])(
    'reports the columns that the header %s lacks, and does not fill them by position',
    (header, row, missing) => {
      for (const settings of [{}, { header: true }]) {
        const { rows, errors } = parseFile(
          { name: 'csv', schema: 'day date, menge int, preis int', settings },
          `${header}\n2025-03-03;2;7`,
        );
        expect(rows).toEqual([row]);
        expect(errors.join().match(/(?<=Field ")\w+(?=": the header row has no such column)/g)).toEqual(
          missing,
        );
      }
    },
  );

  it('reports a header that names no column, also in a schema of strings', () => {
    expect(
      parseFile({ name: 'csv', schema: 'day string, town string' }, 'When,Where\n2025-03-03,Vigo'),
    ).toEqual({
      rows: [{ day: '2025-03-03', town: 'Vigo' }],
      errors: [expect.stringContaining('seems to be a header')],
    });
  });

  it('reports a first row of data that header=true skips', () => {
    expect(parseFile({ ...PRICES, settings: { header: true } }, 'Nut,1,2\nBolt,7,1.5')).toEqual({
      rows: [ROWS[0]],
      errors: [expect.stringContaining('set header=auto')],
    });
  });

  it('matches a header of 1,000 names in another spelling and order', () => {
    const indexes = [...Array(1000).keys()];
    const schema = indexes.map((index) => `sensor_${index} int`).join();
    const file = `${indexes
      .toReversed()
      .map((index) => `Sensor ${index} (kW)`)
      .join()}\n${indexes.toReversed().join()}`;
    expect(Object.values(parseFile({ name: 'csv', schema }, file).rows[0])).toEqual(indexes);
  });

  it('fills a column whose header cell is blank or repeated', () => {
    expect(parseFile({ name: 'csv', schema: 'id int, n int, n_3 int' }, ',n,n\n1,2,3')).toEqual({
      rows: [{ id: 1, n: 2, n_3: 3 }],
      errors: [],
    });
  });

  it.each([
    'When,Who,Where,How many\nday,source,town,people\n2025-03-03,bus,Vigo,12',
    'Survey,of,all,towns\nWhen,Who,Where,How many\nday,source,town,people\n,,,pcs\n2025-03-03,bus,Vigo,12',
    'When,Who,Where\nday,source,town\nMonday,bus,Vigo',
    'day,source,town,people\n2025-03-03,bus,Vigo,12\nday,source,town,people',
  ])('finds the row that names the columns in %j', (file) => {
    expect(parseFile({ name: 'csv', schema: 'town string, source string' }, file)).toEqual({
      rows: [{ town: 'Vigo', source: 'bus' }],
      errors: [],
    });
  });

  it.each([
    [String.raw`1,"say \"hi\", then go",Vigo`, 'say "hi", then go'],
    [String.raw`1,"5\", C:\\a",Vigo`, String.raw`5", C:\a`],
    [String.raw`1,"C:\a\",Vigo`, 'C:\\a\\'],
    ['1,"Big" Al,Vigo', '"Big" Al'],
  ])('keeps the cells of %s in their columns', (line, note) => {
    const spec = { name: 'csv', schema: 'id int, note string, town string' };
    const expected = { rows: [{ id: 1, note, town: 'Vigo' }], errors: [] };
    expect(parseEvents(spec, [line])).toEqual(expected);
    expect(parseFile(spec, `id,note,town\n${line}\n`)).toEqual(expected);
  });

  it('fails a row whose unescaped quotes would shift its cells', () => {
    expect(parseEvents({ name: 'csv' }, ['1,"say "hi", then go",Vigo'])).toEqual({
      rows: [],
      errors: [expect.stringContaining('not closed')],
    });
  });

  it.each([
    ['£512\n2,"£23,705.50"\n3,-£1\n4,(£2)\n5,3', ['512', '23705.50', '-1', '-2', '3']],
    ['"1.234,5 €"\n2,"1.000\u00a0€"', ['1234.5', '1000']],
    ['USD 7.5\n2,8 USD', ['7.5', '8']],
  ])('removes the currency from %j', (rows, amounts) => {
    expect(parseFile({ name: 'csv', schema: 'amount decimal' }, `id,amount\n1,${rows}`)).toEqual({
      rows: amounts.map((amount) => ({ amount })),
      errors: [],
    });
  });

  it('reports a second currency in a column, wherever it is in the file', () => {
    const spec = { name: 'csv', schema: 'a int, b int' };
    const { rows, errors } = parseFile(spec, `a,b\n${'£1,€2\n'.repeat(600)}$3,€4`);
    expect([rows[0], rows.at(-1)]).toEqual([
      { a: 1, b: 2 },
      { a: null, b: 4 },
    ]);
    expect(errors).toEqual([`Field "a": "$3" has the currency $, but the column's currency is £.`]);
    const lateCurrency = `a,b\n${'1,2\n'.repeat(600)}$3,4`;
    expect(parseFile(spec, lateCurrency).errors).toEqual([expect.stringContaining('set currency')]);
    expect(parseFile({ ...spec, settings: { currency: '$' } }, lateCurrency).errors).toEqual([]);
  });

  it.each([
    [',degC', []],
    ['yyyy-mm-dd,°C', []],
    ['[d],m³/h', []],
    ['date,kWh', []],
    [',Grad Celsius', [expect.stringContaining('units')]],
  ])('returns no row for the units %s', (units, errors) => {
    expect(
      parseFile({ name: 'csv', schema: 'day date, level double' }, `day,level\n${units}\n2025-03-03,1.5`),
    ).toEqual({ rows: [{ day: '2025-03-03', level: 1.5 }], errors });
  });

  it.each([
    ['Bolt,many', { name: 'Bolt', qty: null }, 1],
    [',n/a', { name: null, qty: null }, 1],
    ['F,', { name: 'F', qty: null }, 0],
  ])('does not mistake the first row %s for units', (line, row, errorCount) => {
    const { rows, errors } = parseFile(
      { name: 'csv', schema: 'name string, qty int' },
      `name,qty\n${line}\nNut,2`,
    );
    expect(rows).toEqual([row, { name: 'Nut', qty: 2 }]);
    expect(errors).toHaveLength(errorCount);
  });

  it('reads serial dates with serial_dates, and names that setting without it', () => {
    const parse = (settings) =>
      parseFile({ name: 'csv', schema: 'day date, at timestamp', settings }, 'day;at\n45719;45719,41667');
    expect(parse({}).errors).toEqual([
      expect.stringMatching(/"45719" looks like a spreadsheet's serial date; set serial_dates/),
    ]);
    expect(parse({ serial_dates: 1900 })).toEqual({
      rows: [{ day: '2025-03-03', at: '2025-03-03T10:00:00' }],
      errors: [],
    });
    expect(parse({ serial_dates: 1904 }).rows[0].day).toBe('2029-03-04');
  });

  it('reports a row of totals and a note below the table', () => {
    const file = 'name,qty,price\nBolt,7,1.5\nTotal,7,1.5\nExported by Ana';
    expect(parseFile(PRICES, file)).toEqual({
      rows: [ROWS[0]],
      errors: [expect.stringContaining('set totals=keep'), expect.stringContaining('has one cell')],
    });
    expect(parseFile({ ...PRICES, settings: { totals: 'keep' } }, file).rows).toHaveLength(2);
  });

  it('reads accounting negatives, full-width digits and infinity', () => {
    const { rows } = parseFile(
      { name: 'csv', schema: 'id int, n double' },
      'id;n\n1;(3,5)\n2;35-\n3;１２\n4;-inf',
    );
    expect(rows.map(({ n }) => n)).toEqual([-3.5, -35, 12, -Infinity]);
  });

  it('does not split a single column at its decimal commas', () => {
    expect(parseFile({ name: 'csv', schema: 'price double' }, 'price\n1,5\n2\n3,25')).toEqual({
      rows: [{ price: 1.5 }, { price: 2 }, { price: 3.25 }],
      errors: [],
    });
  });

  it('takes the order of day and month from the file, and never guesses it', () => {
    const spec = { name: 'csv', schema: 'id int, day date' };
    expect(parseFile(spec, '1,01/02/2024\n2,13/02/2024').rows[0].day).toBe('2024-02-01');
    expect(parseFile(spec, '1,01/02/2024').errors).toEqual([expect.stringContaining('set date_order')]);
    expect(parseFile({ ...spec, settings: { date_order: 'mdy' } }, '1,01/02/2024').rows[0].day).toBe(
      '2024-01-02',
    );
  });

  it('decodes by the declared charset, else by the setting, and reports bytes that fit neither', () => {
    const spec = { name: 'csv', schema: 'año int, ciudad string' };
    const file = Buffer.from('ciudad,año\nMálaga,2024', 'latin1');
    const expected = { rows: [{ año: 2024, ciudad: 'Málaga' }], errors: [] };
    expect(parseFile(spec, file, 'text/csv; charset=windows-1252')).toEqual(expected);
    expect(parseFile({ ...spec, settings: { charset: 'latin1' } }, file)).toEqual(expected);
    expect(parseFile(spec, file).errors[0]).toContain('charset');
  });
});

describe.each([
  ['csv', ',', 'text/csv'],
  ['csv', ';', 'text/csv'],
  ['tsv', '\t', 'text/tab-separated-values'],
])('%s with %j', (name, delimiter, type) => {
  const cell = fc.string({
    unit: fc.constantFrom(...Array.from('ab1 ,;\t"\n\r|é😀')),
    minLength: 1,
    maxLength: 6,
  });
  const quote = (text) => (/[",;\t|\r\n]|^ +$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

  it('reads back any table that is written with quotes', async () => {
    await fc.assert(
      fc.property(
        fc.array(fc.tuple(cell, cell, cell), { minLength: 1 }),
        fc.constantFrom('\n', '\r\n'),
        (table, end) => {
          const file = [['x', 'y', 'z'], ...table].map((row) => row.map(quote).join(delimiter)).join(end);
          const result = parseFile({ name, schema: 'x string, y string, z string' }, file, type);
          expect(result).toEqual({ rows: table.map(([x, y, z]) => ({ x, y, z })), errors: [] });
        },
      ),
      { ...SEEDED, numRuns: 500 },
    );
  });
});
