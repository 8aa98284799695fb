import { memoryBudget } from '../flow-control/memory-budget';
import type { Gauges, NodeMetrics } from './node-metrics';

/** A deployed node, as the monitoring routes see it. */
export interface MonitoredNode {
  id: string;
  type: string;
  name: string;
  metrics: NodeMetrics;
  /** The errors that the node's status shows. */
  listErrors: () => string[];
}

export interface NodeHealth {
  id: string;
  type: string;
  name: string;
  status: 'ok' | 'failing';
  causes: string[];
}

export interface HealthReport<T = NodeHealth> {
  status: 'ok' | 'failing';
  causes: string[];
  nodes: T[];
}

export interface NodeSummary extends NodeHealth, Gauges {
  records: {
    received: number;
    stored: number;
    rejected: Record<string, number>;
    refused: Record<string, number>;
  };
  /** Only for the operations that have occurred. */
  meanLatencyMs: Record<string, number>;
}

export interface SummaryReport extends HealthReport<NodeSummary> {
  memory: { usedBytes: number; limitBytes: number };
}

export async function getNodeHealth({
  id,
  type,
  name,
  metrics,
  listErrors,
}: MonitoredNode): Promise<NodeHealth> {
  const errors = listErrors();
  // A storage error is usually both the node's status and the cause of its last refusal.
  const failures = (await metrics.listFailures()).filter(
    (failure) => !errors.some((error) => failure.endsWith(error)),
  );
  const causes = [...errors, ...failures];
  return { id, type, name, status: causes.length > 0 ? 'failing' : 'ok', causes };
}

export function createHealthReport<T extends NodeHealth>(nodes: T[]): HealthReport<T> {
  const causes = nodes.flatMap(({ type, name, causes: nodeCauses }) =>
    nodeCauses.map((cause) => `${type} "${name}": ${cause}`),
  );
  return { status: causes.length > 0 ? 'failing' : 'ok', causes, nodes };
}

export async function createSummaryReport(nodes: MonitoredNode[]): Promise<SummaryReport> {
  const { usedBytes, limitBytes } = memoryBudget;
  return {
    ...createHealthReport(await Promise.all(nodes.map(summarizeNode))),
    memory: { usedBytes: Math.round(usedBytes.window + usedBytes.queue), limitBytes: Math.round(limitBytes) },
  };
}

async function summarizeNode(node: MonitoredNode): Promise<NodeSummary> {
  const { metrics } = node;
  const latencies = Object.entries(metrics.latencies).filter(([, { count }]) => count > 0);
  return {
    ...(await getNodeHealth(node)),
    records: {
      received: metrics.receivedCount,
      stored: metrics.storedCount,
      rejected: Object.fromEntries(metrics.rejectedCounts),
      refused: Object.fromEntries(metrics.refusedCounts),
    },
    meanLatencyMs: Object.fromEntries(
      latencies.map(([kind, { count, sumSeconds }]) => [kind, (1000 * sumSeconds) / count]),
    ),
    ...(await metrics.readGauges()),
  };
}
