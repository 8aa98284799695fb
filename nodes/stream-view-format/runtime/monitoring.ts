import { waitWithTimeout } from '../../lib/async/timeout';
import { getDiskBytes } from '../../lib/monitoring/disk-usage';
import type { NodeMetrics } from '../../lib/monitoring/node-metrics';
import type { ViewCounts } from '../protocol';
import type { Catalog } from './catalog';
import type { Storage } from './storage';

/** A busy engine must not delay a health check or a scrape for longer than this. */
const ENGINE_TIMEOUT_MS = 1000;

/** Reports the gauges and the broken views of `catalog` to `metrics`. It never starts the engine. */
export function monitorCatalog(catalog: Catalog, metrics: NodeMetrics): void {
  metrics.addGauge('diskBytes', () => getDiskBytes(catalog.directory));
  metrics.addGauge('engineRestartCount', () => catalog.openStorage?.engineCrashCount);
  metrics.addGauge('viewLagEvents', async () =>
    (await listViewCounts(catalog.openStorage))?.reduce((max, { pending = 0 }) => Math.max(max, pending), 0),
  );
  metrics.addHealthCheck(async () => {
    const storage = catalog.openStorage;
    const errorsByTable = new Map<string | undefined, string | undefined>();
    for (const { table, problem } of (await listViewCounts(storage)) ?? []) errorsByTable.set(table, problem);
    for (const { definition, formatErrors } of storage?.registry.streams.values() ?? [])
      for (const { table, revision } of definition.views)
        errorsByTable.set(table, formatErrors.get(revision) ?? errorsByTable.get(table));
    return [...errorsByTable].flatMap(([table, error]) =>
      error ? [`View ${table} is broken: ${error}`] : [],
    );
  });
}

/** Resolves to undefined if the engine is stopped or does not respond in time. */
async function listViewCounts(storage: Storage | undefined): Promise<Partial<ViewCounts>[] | undefined> {
  if (!storage) return undefined;
  const response = storage.engine.callIfRunning('listStreams').catch(() => undefined);
  if (!(await waitWithTimeout(response, ENGINE_TIMEOUT_MS))) return undefined;
  return (await response)?.flatMap((stream) => [stream, ...stream.views]);
}
