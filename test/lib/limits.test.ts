import { Writable } from 'node:stream';
import { expect, test } from 'vitest';
import { EventStream } from '../../nodes/lib/http/event-stream';
import { parseJson } from '../../nodes/lib/json/parse';
import { createConverter } from '../../nodes/lib/schema/convert';
import { parseType } from '../../nodes/lib/schema/parse';

const convert = (type, value) => createConverter(parseType(type))(value);

test('an exponent reaches 1,000 either way', () => {
  expect(convert('decimal', parseJson('1e1000'))).toBe(`1${'0'.repeat(1000)}`);
  expect(convert('decimal', parseJson('1e-1000'))).toBe(`0.${'0'.repeat(999)}1`);
  for (const text of ['1e1001', '1e-1001', '1e-999999999'])
    expect(() => convert('decimal', parseJson(text))).toThrow('out of range');
});

test('a decimal has a precision of up to 1,000', () => {
  expect(convert('decimal(1000,0)', '9'.repeat(1000))).toBe('9'.repeat(1000));
  for (const precision of [1001, 1e9])
    expect(() => parseType(`decimal(${precision},0)`)).toThrow('1 to 1000');
});

test('a schema is nested up to 64 levels', () => {
  const nested = (levels) => `${'array<'.repeat(levels - 1)}int${'>'.repeat(levels - 1)}`;
  expect(parseType(nested(64)).kind).toBe('array');
  expect(() => parseType(nested(100_000))).toThrow('64 levels');
});

test('a time has up to 80 characters, and 9 digits after the second', () => {
  const time = '2024-01-01T10:00:00.123456789';
  expect(convert('timestamp', time.padEnd(80))).toBe(time);
  for (const text of [time.padEnd(81), time.padEnd(10_000_000), `${time}1`])
    expect(() => convert('timestamp', text)).toThrow(expect.objectContaining({ code: 'type_mismatch' }));
});

test('a client of events may fall 4 MB behind, beyond the largest event', () => {
  const stalled = Object.assign(new Writable({ write() {} }), { flushHeaders() {} });
  const events = new EventStream(stalled as any);
  events.send('large', '1'.repeat(10 * 2 ** 20));
  const sendKilobytes = (count) => {
    for (let n = 0; n < count; n++) events.send('small', '1'.repeat(1000));
  };
  sendKilobytes(4000);
  expect(stalled.destroyed).toBe(false);
  sendKilobytes(200);
  expect(stalled.destroyed).toBe(true);
});
