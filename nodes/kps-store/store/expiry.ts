import { setTimeout as sleep } from 'node:timers/promises';
import { scanBatches } from '../storage/storage';
import type { Connection } from './connection';
import type { Edit } from './edit';
import { KeySpace } from './keys';

const SWEEP_INTERVAL_MS = 500;
const SWEEP_BATCH_ROWS = 500;
/** Even if nothing expires, `sweptUntil` advances this often, so that a sweep does not rescan Cassandra's tombstones. */
const MAX_SWEEP_LAG_MS = 60_000;

/** The part of a `Store` that the sweep uses. */
interface SweepTarget {
  connection: Connection;
  write(stepCount: number, bytes: number, runStep: (edit: Edit, index: number) => void): Promise<unknown>;
}

/** Deletes expired rows until `signal` aborts. Reads hide them in the meantime, so a failed sweep is only repeated. */
export async function runExpiryLoop(
  target: SweepTarget,
  ttlSeconds: number,
  signal: AbortSignal,
): Promise<void> {
  while (await sleep(SWEEP_INTERVAL_MS, true, { signal }).catch(() => false))
    await sweepExpiredRows(target, Math.floor(Date.now() - ttlSeconds * 1000), signal).catch(() => undefined);
}

async function sweepExpiredRows(target: SweepTarget, cutoff: number, signal: AbortSignal): Promise<void> {
  const { open } = target.connection;
  if (!open) return;
  const { generation, sweptUntil, rowCount } = open.metadata.current;
  if (rowCount === 0 || cutoff <= sweptUntil) return;
  const keys = new KeySpace(generation);
  const range = { from: keys.getExpiryPrefix(sweptUntil), to: keys.getExpiryPrefix(cutoff) };
  for await (const entries of scanBatches(open.storage, range, SWEEP_BATCH_ROWS)) {
    signal.throwIfAborted();
    await target.write(entries.length, 0, (edit, index) =>
      edit.deleteIfExpired(entries[index]!.key.slice(range.from.length)),
    );
  }
  if (cutoff - sweptUntil < MAX_SWEEP_LAG_MS) return;
  await target.write(1, 0, ({ transaction: { metadata } }) => {
    if (metadata.generation === generation) metadata.sweptUntil = Math.max(metadata.sweptUntil, cutoff);
  });
}
