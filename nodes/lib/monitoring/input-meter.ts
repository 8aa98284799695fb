import type { Fields } from '../json/objects';
import { isDeletionMessage } from '../ngsi/deletion';
import type { NodeMetrics } from './node-metrics';

type Done = (error?: Error) => void;

/** One write in this many is timed, because two clock reads are a measurable part of a window insert. */
const SAMPLE_INTERVAL = 16;

/** Counts and times the input messages of a node that writes or queries. */
export class InputMeter {
  #writeCount = 0;

  constructor(private readonly metrics: NodeMetrics) {}

  /** Call as `msg` arrives. Returns the function to call instead of `done`. */
  measure(msg: Fields, done: Done): Done {
    const { metrics } = this;
    if (metrics.inputKind === 'query') {
      const startTime = performance.now();
      return (error) => {
        metrics.latencies.query.observe(performance.now() - startTime);
        done(error);
      };
    }
    if (metrics.inputKind === undefined || msg.punct === true || isDeletionMessage(msg)) return done;
    const recordCount = Array.isArray(msg.payload) ? msg.payload.length : 1;
    const startTime = this.#writeCount++ % SAMPLE_INTERVAL === 0 ? performance.now() : undefined;
    return (error) => {
      if (error) metrics.countFailed(error, recordCount);
      else metrics.countAccepted(recordCount, true);
      if (!error && startTime !== undefined) metrics.latencies.commit.observe(performance.now() - startTime);
      done(error);
    };
  }
}
