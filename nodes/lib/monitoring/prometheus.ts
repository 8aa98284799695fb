import type { Metric } from '@prometheus-io/client';
import { memoryBudget } from '../flow-control/memory-budget';
import { lazy } from '../lazy';
import { type Gauges, LATENCY_BUCKETS, type NodeMetrics } from './node-metrics';
import { getNodeHealth, type MonitoredNode } from './report';

const loadClient = lazy(() => require('@prometheus-io/client') as typeof import('@prometheus-io/client'));

type Labels = Record<string, string>;
type Sample = [labels: Labels, value: number | undefined];
type LatencyKind = keyof NodeMetrics['latencies'];

/** The metric name without its prefix, and the help text. */
const GAUGE_METRICS: Record<keyof Gauges, [string, string]> = {
  queuedBytes: ['queued_bytes', 'Bytes of messages that wait for a commit.'],
  diskBytes: ['disk_bytes', 'Disk space of the embedded store or stream catalog.'],
  viewLagEvents: ['view_lag_events', 'Stored events that views have not parsed yet.'],
  engineRestartCount: ['engine_restarts_total', 'Unexpected exits of the SQL engine process.'],
  lastCompleteRunTime: ['source_last_complete_run_timestamp_seconds', 'End time of the last complete run.'],
};

const LATENCY_HELP: Record<LatencyKind, string> = {
  request: 'Time from an HTTP request to its response.',
  commit: 'Time from the arrival of a write to its commit.',
  query: 'Time from the arrival of a SQL query to its result.',
};

/** Renders the current values in the Prometheus text format, on a registry that no other package shares. */
export async function formatMetrics(nodes: MonitoredNode[]): Promise<{ text: string; contentType: string }> {
  const { Counter, Gauge, Registry } = loadClient();
  const registry = new Registry();
  const healths = await Promise.all(nodes.map(getNodeHealth));
  const gauges = await Promise.all(nodes.map(({ metrics }) => metrics.readGauges()));

  function addMetric(name: string, help: string, samples: Sample[]): void {
    const labelNames = Object.keys(samples[0]?.[0] ?? {});
    const definedSamples = samples.filter((sample): sample is [Labels, number] => sample[1] !== undefined);
    if (definedSamples.length === 0) return;
    const config = { name: `datagate_${name}`, help, labelNames, registers: [registry] };
    const metric = name.endsWith('_total') ? new Counter(config) : new Gauge(config);
    for (const [labels, value] of definedSamples) metric.inc(labels, value);
  }
  const sampleNodes = (read: (node: MonitoredNode, index: number) => number | undefined): Sample[] =>
    nodes.map((node, index) => [getLabels(node), read(node, index)]);
  const sampleCodes = (key: 'rejectedCounts' | 'refusedCounts'): Sample[] =>
    nodes.flatMap((node) =>
      Array.from(node.metrics[key], ([code, count]): Sample => [{ ...getLabels(node), code }, count]),
    );

  addMetric(
    'node_info',
    'The name of each node.',
    nodes.map((node) => [{ ...getLabels(node), name: node.name }, 1]),
  );
  addMetric(
    'node_healthy',
    '1 if the node passes the health check, else 0.',
    sampleNodes((_, index) => Number(healths[index]!.status === 'ok')),
  );
  addMetric(
    'records_received_total',
    'Records that reached the node.',
    sampleNodes(({ metrics }) => metrics.receivedCount),
  );
  addMetric(
    'records_stored_total',
    'Records that the node committed.',
    sampleNodes(({ metrics }) => metrics.storedCount),
  );
  addMetric('records_rejected_total', 'Invalid records.', sampleCodes('rejectedCounts'));
  addMetric(
    'records_refused_total',
    'Records refused for lack of access, capacity or storage.',
    sampleCodes('refusedCounts'),
  );
  for (const [key, [name, help]] of Object.entries(GAUGE_METRICS))
    addMetric(
      name,
      help,
      sampleNodes((_, index) => gauges[index]![key as keyof Gauges]),
    );
  addMetric('memory_budget_bytes', 'The heap that windows and queued messages may use.', [
    [{}, Math.round(memoryBudget.limitBytes)],
  ]);
  addMetric(
    'memory_used_bytes',
    'The estimated part of the memory budget that is in use.',
    Object.entries(memoryBudget.usedBytes).map(([category, bytes]) => [{ category }, Math.round(bytes)]),
  );
  for (const kind of Object.keys(LATENCY_HELP) as LatencyKind[])
    registry.registerMetric(createHistogram(kind, nodes));

  return { text: await registry.metrics(), contentType: registry.contentType };
}

function getLabels({ id, type }: MonitoredNode): Labels {
  return { node_id: id, node_type: type };
}

/** The client's `Histogram` cannot be given bucket counts, but its registry accepts any object with `get`. */
function createHistogram(kind: LatencyKind, nodes: MonitoredNode[]): Metric {
  const name = `datagate_${kind}_duration_seconds`;
  const values = nodes.flatMap((node) => {
    const { bucketCounts, count, sumSeconds } = node.metrics.latencies[kind];
    if (count === 0) return [];
    const labels = getLabels(node);
    let cumulativeCount = 0;
    return [
      ...Array.from(bucketCounts, (bucketCount, index) => ({
        metricName: `${name}_bucket`,
        labels: { ...labels, le: String(LATENCY_BUCKETS[index] ?? '+Inf') },
        value: (cumulativeCount += bucketCount),
      })),
      { metricName: `${name}_sum`, labels, value: sumSeconds },
      { metricName: `${name}_count`, labels, value: count },
    ];
  });
  return {
    name,
    get: () => ({ name, help: LATENCY_HELP[kind], type: 'histogram', values }),
  } as unknown as Metric;
}
