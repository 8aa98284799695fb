import type { Dispatcher } from '../../flow-control/dispatcher';
import type { FlowProducer } from '../../flow-control/producer';
import type { Receipt, Routing } from '../../flow-control/receipt';
import type { NodeRed, RedNode } from '../api';
import { type HookName, MessageTracker } from './message-tracker';
import { Topology } from './topology';

const trackers = new WeakMap<NodeRed, MessageTracker>();

export class FlowDispatcher implements Dispatcher {
  readonly #tracker: MessageTracker;
  #topology: Topology | undefined;

  constructor(
    private readonly RED: NodeRed,
    private readonly node: RedNode,
    readonly producer: FlowProducer,
    private readonly waitsForNodes: boolean,
  ) {
    this.#tracker = trackers.getOrInsertComputed(RED, () => new MessageTracker(RED));
  }

  get destinations(): string[] {
    return this.#getTopology().destinations;
  }

  createRouting(recipients: readonly string[]): Routing | undefined {
    return this.#getTopology().createRouting(recipients);
  }

  #getTopology(): Topology {
    if (!this.#topology || this.#topology.isStale) this.#topology = new Topology(this.RED, this.node);
    return this.#topology;
  }

  issueReceipt(routing: Routing | undefined): Receipt {
    const receipt = this.producer.issueReceipt({ routing, waitsForNodes: this.waitsForNodes });
    const hooks = new Set<HookName>(this.#getTopology().hooks);
    if (routing) hooks.add('onReceive');
    this.#tracker.track(receipt, [...hooks]);
    return receipt;
  }
}
