// Runs formats on worker threads. Node-RED and each engine process have a pool of their own.
import { deserialize } from 'node:v8';
import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError } from '../../lib/errors';
import type { ParseResult } from '../formats/row-parser';
import type { ResolvedFormat } from '../formats/resolve';
import { type EventRun, packRuns } from '../log/event-block';
import type { Job, JobResults } from './jobs';
import { ParserThread } from './parser-thread';

const MAX_THREADS = 4;
const MEGABYTES_PER_THREAD = 256;
const IDLE_TIMEOUT_MS = 30_000;
/** A format that terminates its thread on this many first events has failed as a whole. */
const MAX_INITIAL_FAILURES = 5;

export interface RunOptions {
  signal?: AbortSignal;
  /** The format has parsed other events, so only events can be at fault. */
  hasParsedBefore?: boolean;
}

let threadPermits = new Semaphore(MAX_THREADS);
const idleThreads: { thread: ParserThread; timer: NodeJS.Timeout }[] = [];

/** Limits the threads to those that fit into `megabytes`. Call it before the first job. */
export function limitPoolMemory(megabytes: number): void {
  threadPermits = new Semaphore(Math.min(MAX_THREADS, Math.floor(megabytes / MEGABYTES_PER_THREAD)));
}

/** Returns the rows and the error of each event. */
export async function parseEvents(
  format: ResolvedFormat,
  runs: EventRun[],
  options?: RunOptions,
): Promise<ParseResult[]> {
  const results: ParseResult[][] = [];
  for await (const block of packRuns(runs))
    results.push(deserialize(await runJob({ format, block, output: 'records' }, options)) as ParseResult[]);
  return results.flat();
}

/** An event on which the format hangs or crashes gets that as its error. Rejects if the format cannot work at all. */
export async function runJob<K extends keyof JobResults>(
  request: Omit<Job<K>, 'knownErrors'> & Partial<Job<K>>,
  { signal, hasParsedBefore = false }: RunOptions = {},
): Promise<JobResults[K]> {
  const job = { ...request, knownErrors: new Map(request.knownErrors) };
  const createError = (text: string): GatewayError => new GatewayError('format_failed', text);
  const subject = `The format "${job.format.name}"`;
  for (let needsNewThread = false; ;) {
    // Each attempt queues again, so a format that keeps hanging cannot monopolize a thread.
    const { outcome, jobCount } = await threadPermits.run(async () => {
      signal?.throwIfAborted();
      const thread: ParserThread = (needsNewThread ? undefined : takeIdleThread()) ?? new ParserThread();
      const result = await thread.run(job, signal);
      if (thread.isAlive)
        idleThreads.push({ thread, timer: setTimeout(() => thread.terminate(), IDLE_TIMEOUT_MS).unref() });
      return { outcome: result, jobCount: thread.jobCount };
    });
    signal?.throwIfAborted();
    if ('result' in outcome) return outcome.result as JobResults[K];
    if ('formatError' in outcome) throw createError(outcome.formatError);
    needsNewThread = outcome.hasCrashed && jobCount > 1;
    if (needsNewThread) continue;
    const { eventIndex, reason } = outcome;
    if (eventIndex < 0) throw createError(`${subject} failed to start: it ${reason}.`);
    job.knownErrors.set(eventIndex, `${subject} ${reason} on this event.`);
    if (
      !hasParsedBefore &&
      job.knownErrors.size === MAX_INITIAL_FAILURES &&
      eventIndex === MAX_INITIAL_FAILURES - 1
    )
      throw createError(`${subject} ${reason} on each of its first ${MAX_INITIAL_FAILURES} events.`);
  }
}

function takeIdleThread(): ParserThread | undefined {
  for (let entry = idleThreads.pop(); entry; entry = idleThreads.pop()) {
    clearTimeout(entry.timer);
    if (entry.thread.isAlive) return entry.thread;
  }
  return undefined;
}
