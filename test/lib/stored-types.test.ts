import { expect, it } from 'vitest';
import { createValidator } from '../../nodes/lib/json/validate';
import { parseSchema } from '../../nodes/lib/schema/parse';
import {
  fromStoredFields,
  STORED_FIELDS_REFERENCE,
  STORED_TYPE_DEFINITIONS,
  toStoredFields,
} from '../../nodes/lib/schema/stored';

const validateFields = createValidator<any>({ $defs: STORED_TYPE_DEFINITIONS, ...STORED_FIELDS_REFERENCE });
const readFields = (text) =>
  fromStoredFields(validateFields(JSON.parse(text), (reason) => new Error(reason)));

it('writes and reads every kind of type in the released form', () => {
  const fields = parseSchema(
    'a map<uint8,array<decimal(4,2) not null>> not null, b record<c union<float,enum{x}>>',
  );
  const text =
    '[{"name":"a","type":{"kind":"map","keys":{"kind":"integer","bits":8,"unsigned":true},"values":' +
    '{"kind":"array","items":{"kind":"decimal","precision":4,"scale":2,"notNull":true}},"notNull":true}},' +
    '{"name":"b","type":{"kind":"record","fields":[{"name":"c","type":{"kind":"union","options":' +
    '[{"kind":"float","bits":32},{"kind":"string","symbols":["x"]}]}}]}}]';
  expect(JSON.stringify(toStoredFields(fields))).toBe(text);
  expect(readFields(text)).toEqual(fields);
});

it('keeps the order of properties', () => {
  const text = '[{"name":"a","type":{"kind":"decimal","nullAt":0,"precision":38,"scale":12}}]';
  expect(JSON.stringify(toStoredFields(readFields(text)))).toBe(text);
});

it.each([
  ['{"kind":"array"}', /items" is required/],
  ['{"kind":"text"}', /kind" must be one of/],
])('rejects the stored type %s', (type, message) => {
  expect(() => readFields(`[{"name":"a","type":${type}}]`)).toThrow(message);
});
