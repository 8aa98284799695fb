import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { createTable } from '../support';

const MAILS = ['a', 'b', 'c', 'd', 'e', 'f'];
const TOWNS = ['Vigo', 'Vigo"', ''];

const key = fc.integer({ min: -3, max: 4 });
const patch = fc.record(
  {
    id: key,
    mail: fc.constantFrom(...MAILS, ...MAILS, null),
    town: fc.constantFrom(...TOWNS, null),
    n: fc.constantFrom(0, 1, null),
  },
  { requiredKeys: ['id'] },
);
const operation = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.record({
      kind: fc.constantFrom('putAll', 'putAll', 'post'),
      patches: fc.array(patch, { minLength: 1, maxLength: 3 }),
    }),
  },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant('delete'), id: key }) },
);

/** The status that an operation should get, and the rows after it. */
function applyToModel(rows, { kind, id, patches }: any) {
  const next = new Map<number, any>(rows);
  if (kind === 'delete') return [next.delete(id) ? 204 : 404, next];
  for (const item of patches) {
    if (kind === 'post' && next.has(item.id)) return [409, rows];
    const merged = Object.entries({ ...next.get(item.id), ...item }).filter(([, value]) => value !== null);
    next.set(item.id, Object.fromEntries(merged));
    if (next.get(item.id).mail === undefined) return [400, rows];
  }
  const unique = new Set([...next.values()].map(({ mail }) => mail)).size === next.size;
  return unique ? [kind === 'post' ? 201 : 200, next] : [409, rows];
}

export function defineModelTests(fixture) {
  it('agrees with a map in memory, by key, secondary key and index', async () => {
    const api = await fixture.open(
      createTable('model', 'id Integer, mail String, town String indexed, n Integer', { readKey: 'mail' }),
    );
    const run = async (operations) => {
      await api.call('?all=true', { method: 'DELETE' });
      let rows = new Map();
      for (const item of operations) {
        const [status, next] = applyToModel(rows, item);
        expect((await api[item.kind](item.patches ?? item.id)).status).toBe(status);
        rows = next;
      }
      const sorted = [...rows.values()].sort((a, b) => a.id - b.id);
      expect(await api.all('limit=2')).toEqual(sorted);
      expect((await api.list('limit=1')).headers['content-range']).toMatch(new RegExp(`/${sorted.length}$`));
      for (const [name, values] of Object.entries({ mail: MAILS, town: TOWNS })) {
        for (const value of values) {
          expect(await api.all(`${name}=${value}`)).toEqual(sorted.filter((row) => row[name] === value));
        }
      }
    };
    await fc.assert(fc.property(fc.array(operation, { minLength: 20, maxLength: 40 }), run), {
      seed: 6,
      numRuns: 20,
    });
  });
}
