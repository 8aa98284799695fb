// A thread of the engine's process, so that it still runs when the main thread is busy.
import { workerData } from 'node:worker_threads';
import { MEGABYTE } from '../../lib/limits';
import { halt } from './failures';

const INTERVAL_MS = 50;
const { parentPid, memoryMegabytes } = workerData as { parentPid: number; memoryMegabytes: number };

setInterval(() => {
  if (process.ppid !== parentPid) halt('Node-RED has ended');
  // DuckDB's own limit leaves out what a single function allocates.
  if (process.memoryUsage.rss() > memoryMegabytes * MEGABYTE)
    halt(`it needed more than its ${memoryMegabytes} MB of memory (option memoryMegabytes)`);
}, INTERVAL_MS);
