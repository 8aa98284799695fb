import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Progress } from '../../nodes/http-source/checkpoint/progress';
import { parseCheckpoint, serializeCheckpoint } from '../../nodes/http-source/checkpoint/stored';
import { options } from '../../nodes/http-source/options';
import { createLenientConverter, getRowSchema } from '../../nodes/http-source/rows/row-schema';
import { readOptions } from '../../nodes/lib/options/read';

const DESTINATIONS = ['a', 'b', 'c'];
const PAGE_SIZE = 3;

const arbitraryRun = fc.record({
  newRows: fc.array(
    fc.record({
      dayStep: fc.nat(1),
      isFuture: fc.nat(5).map((n) => n === 0),
      n: fc.constantFrom(7, 1.5, 'x', true),
    }),
    { maxLength: 5 },
  ),
  destinations: fc.subarray(DESTINATIONS, { minLength: 1 }),
  type: fc.constantFrom('int', 'int', 'double', 'boolean'),
});

/** Reads `records` as a run does, and returns the new checkpoint file. */
async function simulateRun(file, records, { destinations, type }, received) {
  const config = {
    url: 'http://127.0.0.1/',
    schema: `id int, at date, n ${type}`,
    incremental: { field: 'at' },
  };
  const settings = readOptions(options, config);
  const toRow = createLenientConverter(getRowSchema(settings));
  let text = file;
  const save = (groups) => void (text = serializeCheckpoint({ groups }));
  const progress = new Progress(
    'run',
    file ? parseCheckpoint(file).groups : [],
    destinations,
    settings,
    '',
    save,
  );
  const [pass] = progress.passes;
  const response = records.filter(({ at }) => pass.since === undefined || at >= (pass.since as string));
  for (let offset = 0; offset <= response.length; offset += PAGE_SIZE) {
    for (const record of response.slice(offset, offset + PAGE_SIZE)) {
      const row = toRow(record);
      for (const destination of pass.selectRecipients(record, row) ?? [])
        if (row) received[destination].push(record.id);
    }
    pass.addPage(
      pass.takePageResult(),
      offset + PAGE_SIZE <= response.length ? { page: offset } : undefined,
      undefined,
    );
    progress.scheduleSave();
  }
  await progress.end();
  return text;
}

test('every destination gets each row exactly once, whatever is rewired, rejected or dated in the future', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(arbitraryRun, { maxLength: 8 }), async (runs) => {
      const records: any[] = [];
      const received = Object.fromEntries(DESTINATIONS.map((name) => [name, [] as number[]]));
      let file;
      let day = 10;
      // The last schema accepts every row.
      for (const run of [...runs, { newRows: [], destinations: DESTINATIONS, type: 'string' }]) {
        for (const { dayStep, isFuture, n } of run.newRows) {
          day += dayStep;
          const at = new Date(Date.UTC(isFuture ? 2999 : 2020, 0, day)).toISOString().slice(0, 10);
          records.push({ id: records.length, at, n });
        }
        file = await simulateRun(file, records, run, received);
      }
      for (const ids of Object.values(received))
        expect(ids.toSorted((a, b) => a - b)).toEqual(records.map(({ id }) => id));
    }),
    { seed: 1, numRuns: 200 },
  );
});
