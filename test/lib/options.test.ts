import { expect, test } from 'vitest';
import { choice, dictionary, boolean, group, integer, list, text } from '../../nodes/lib/options/declare';
import { readOptions } from '../../nodes/lib/options/read';

const options = {
  url: text({ required: true, check: (value) => new URL(value) }),
  retries: integer({ default: 4, minimum: 0 }),
  once: boolean(),
  mode: choice(['batch', 'stream'], { default: 'batch' }),
  headers: dictionary(),
  paging: group({ field: text({ required: true }), start: integer({ default: 1 }) }),
  ports: list(group({ size: integer({ default: 100 }) }), { default: [{}] }),
};
const read = (config) => readOptions(options, { url: 'http://localhost', ...config });

test('fills defaults for what a dialog leaves blank', () => {
  expect(read({ retries: '', paging: { field: '', start: '' }, other: 1 })).toEqual({
    url: 'http://localhost',
    retries: 4,
    once: false,
    mode: 'batch',
    ports: [{ size: 100 }],
  });
});

test('converts values that arrive as text, without changing the configuration', () => {
  const config = { retries: '0', once: 'true', headers: '{"a":1}', paging: { field: 'p' } };
  expect(read(config)).toMatchObject({ retries: 0, once: true, headers: { a: '1' }, paging: { start: 1 } });
  expect(config.paging).toEqual({ field: 'p' });
});

test.each([
  [{ url: '' }, 'Option "url" is required.'],
  [{ url: 'nonsense' }, 'Option "url": Invalid URL'],
  [{ retries: -1 }, 'Option "retries" must be >= 0, not -1.'],
  [{ mode: 'x' }, 'Option "mode" must be one of batch, stream, not "x".'],
  [{ paging: { start: 2 } }, 'Option "paging.field" is required.'],
  [{ ports: [{}, { size: 'big' }] }, 'Option "ports[1].size" must be integer'],
  [{ retries: '${RETRIES}' }, 'The environment variable in ${RETRIES} is not set.'],
])('reports the error in %o', (config, message) => {
  expect(() => read(config)).toThrow(message);
});
