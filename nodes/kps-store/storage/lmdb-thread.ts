// This module is also the entry point of the worker thread.
import { once } from 'node:events';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { openFile, applyWrites } from './lmdb-file';
import { chunkWrites, MAX_SCAN_BYTES, type Write } from './storage';

interface Task {
  path: string;
  /** One element of shared memory. */
  phase: Int32Array;
}

const [RECEIVING, WRITING, FINISHED] = [0, 1, 2];
const CHUNK_SIZE = 2000;

/** Commits in a worker thread. Resolves once the commit is durable. */
export async function commitInThread(path: string, writes: Iterable<Write>): Promise<void> {
  const phase = new Int32Array(new SharedArrayBuffer(4));
  const thread = new Worker(__filename, { workerData: { path, phase } satisfies Task });
  const sendWrites = async (): Promise<void> => {
    for (const chunk of chunkWrites(writes, CHUNK_SIZE, MAX_SCAN_BYTES))
      await yieldToEventLoop(thread.postMessage(chunk));
    thread.postMessage(null);
  };
  // A process that exits while a worker thread has an open transaction deadlocks.
  const beforeExit = (): void => {
    Atomics.compareExchange(phase, 0, RECEIVING, FINISHED);
    Atomics.wait(phase, 0, WRITING);
  };
  process.prependListener('exit', beforeExit);
  try {
    await Promise.all([once(thread, 'exit'), sendWrites()]);
    if (Atomics.load(phase, 0) !== FINISHED) throw new Error('the writer thread exited before the commit');
  } finally {
    process.off('exit', beforeExit);
  }
}

function commitWrites({ path, phase }: Task, writes: Write[]): void {
  if (Atomics.compareExchange(phase, 0, RECEIVING, WRITING) !== RECEIVING) return;
  try {
    const file = openFile(path);
    try {
      file.transactionSync(() => applyWrites(file, writes));
    } finally {
      void file.close();
    }
  } finally {
    Atomics.store(phase, 0, FINISHED);
    Atomics.notify(phase, 0);
  }
}

if (require.main === module) {
  const writes: Write[] = [];
  parentPort?.on('message', (chunk: Write[] | null) => {
    if (chunk) return void writes.push(...chunk);
    parentPort?.close();
    commitWrites(workerData, writes);
  });
}
