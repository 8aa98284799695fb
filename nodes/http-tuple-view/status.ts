import type { ServerState } from '../lib/http/server-binding';
import type { Status, Translate } from '../lib/status';
import type { Port } from './port';

export interface InputStatus {
  deletionCount: number;
  /** The error of the latest input, if it failed. */
  lastError: string | undefined;
}

/** Summarizes what clients can read. `server` is set only for a node on a listener. */
export function getViewStatus(
  ports: Port[],
  server: ServerState | undefined,
  { deletionCount, lastError }: InputStatus,
  text: Translate,
): Status {
  const sumPorts = (getCount: (port: Port) => number): number =>
    ports.reduce((total, port) => total + getCount(port), 0);
  const tupleCount = sumPorts(({ window }) => window.snapshotTupleCount);
  const partitionCount = sumPorts(({ config, window }) =>
    config.keys.length > 0 ? window.partitions.size : 0,
  );
  const retainedCount = sumPorts(({ window }) => window.partitions.retainedTuples);
  const parts = [
    tupleCount === 0 && retainedCount > 0
      ? text('http-tuple-view.status.filling', { count: retainedCount })
      : text('http-tuple-view.status.tuples', { count: tupleCount }),
    partitionCount > 0 && text('http-tuple-view.status.partitions', { count: partitionCount }),
    deletionCount > 0 && text('http-tuple-view.status.deletions', { count: deletionCount }),
    server && `${server.https ? 'https' : 'http'} :${server.serverPort}`,
    lastError,
  ];
  return {
    level: lastError ? 'error' : retainedCount > 0 ? 'ok' : 'idle',
    text: parts.filter(Boolean).join(' · '),
  };
}
