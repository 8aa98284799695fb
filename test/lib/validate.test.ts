import { expect, test } from 'vitest';
import { createValidator } from '../../nodes/lib/json/validate';

const view = {
  type: 'object',
  required: ['name'],
  additionalProperties: false,
  properties: {
    name: { type: 'string' },
    format: { enum: ['csv', 'json'] },
    ttl: { type: 'integer', minimum: 1 },
  },
};
const validate = createValidator({ type: 'object', properties: { views: { type: 'array', items: view } } });
const createError = (reason) => new Error(reason);

test('returns a valid document unchanged', () => {
  const document = { views: [{ name: 'a', ttl: 1 }] };
  expect(validate(document, createError)).toBe(document);
});

test.each([
  [[], 'the document must be object, not array'],
  [{ views: [{}] }, 'property "views[0].name" is required'],
  [{ views: [{ name: null }] }, 'property "views[0].name" must be string, not null'],
  [{ views: [{ name: 'a', ttl: '1' }] }, 'property "views[0].ttl" must be integer, not string'],
  [{ views: [{ name: 'a', ttl: 0 }] }, 'property "views[0].ttl" must be >= 1'],
  [{ views: [{ name: 'a', format: 'xml' }] }, 'property "views[0].format" must be one of csv, json'],
  [{ views: [{ name: 'a', size: 1 }] }, 'property "views[0].size" is unknown'],
])('names the violation in %j', (document, expected) => {
  expect(() => validate(document, createError)).toThrow(new Error(expected));
});
