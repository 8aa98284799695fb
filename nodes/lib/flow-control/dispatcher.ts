import type { FlowProducer } from './producer';
import type { Receipt, Routing } from './receipt';

/** The nodes downstream of a paged source's row output. */
export interface Dispatcher {
  readonly producer: FlowProducer;
  /** Sorted keys of the destinations that rows can reach now. */
  readonly destinations: string[];
  /** The routing that delivers a message to `recipients`, a subset of `destinations`, and to no other destination. */
  createRouting(recipients: readonly string[]): Routing | undefined;
  /** Issues a receipt whose messages are tracked through other packages' nodes too. */
  issueReceipt(routing: Routing | undefined): Receipt;
}
