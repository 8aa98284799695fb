import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { range, createRestClient, createTable } from './support';

const WRITERS = 4;

/** Each writer keeps moving its own rows to a new version, with new secondary keys and index values. */
const createBatchFactory = (size) => (writer, version) =>
  range(size, (n) => ({
    id: writer * size + n,
    mail: `${writer}/${n}/${version}`,
    mark: `${writer}/${version}`,
    version,
  }));

/** Kills Node-RED during writes, and checks after each restart that batches are complete and indexes consistent. */
export async function killUnderLoad(fixture, rounds, size = 50) {
  const createBatch = createBatchFactory(size);
  const { red } = fixture;
  const api = await fixture.open(
    createTable('killed', 'id Integer, mail String, mark String indexed, version Integer', {
      readKey: 'mail',
    }),
  );
  await api.call('?all=true', { method: 'DELETE' });
  const acknowledged: number[] = range(WRITERS, () => 0);
  await api.putAll(range(WRITERS, (writer) => createBatch(writer, 0)).flat());

  for (let round = 0; round < rounds; round++) {
    const before = acknowledged.slice();
    const writers = range(WRITERS, async (writer) => {
      while (
        (await api.putAll(createBatch(writer, acknowledged[writer] + 1)).catch(() => undefined))?.status ===
        200
      ) {
        acknowledged[writer]++;
      }
    });
    await expect.poll(() => acknowledged.every((version, writer) => version > before[writer])).toBe(true);
    await sleep(((round * 37) % 100) * Math.sqrt(size / 50));
    await red.kill();
    await Promise.all(writers);
    await red.start();
    await createRestClient(red, 'killed').ready();

    const rows = await api.all('limit=5000');
    expect(rows).toHaveLength(WRITERS * size);
    for (let writer = 0; writer < WRITERS; writer++) {
      const { version } = rows[writer * size];
      expect([0, 1]).toContain(version - acknowledged[writer]);
      expect(rows.slice(writer * size, (writer + 1) * size)).toEqual(createBatch(writer, version));
      expect(await api.all(`mark=${writer}/${version}&limit=5000`)).toEqual(createBatch(writer, version));
      expect(await api.all(`mail=${writer}/7/${version}`)).toEqual([createBatch(writer, version)[7]]);
      // The previous version released its secondary keys.
      expect((await api.put(-1, { mail: `${writer}/7/${version - 1}` })).status).toBe(201);
      await api.delete(-1);
      acknowledged[writer] = version;
    }
  }
}
