import { deploys } from '../flow-control/deploys';
import { FlowProducer } from '../flow-control/producer';
import type { Message, NodeRed, MessageEvent } from './api';

interface BufferedMessage {
  nodeId: string;
  msg: Message;
}

/**
 * Node-RED drops in-flight messages when a deploy starts. This buffers those that their source cannot fetch
 * again, and redelivers them by destination id afterwards. Its hooks are installed only during a deploy.
 */
export class RedeployBuffer {
  /** Older than every message in `#sentDuringDeploy`. */
  #sentBeforeDeploy: BufferedMessage[] = [];
  #sentDuringDeploy: BufferedMessage[] = [];
  #hasHooks = false;
  #areFlowsRunning = true;

  constructor(private readonly RED: NodeRed) {}

  /** Call after `deploys.begin()`. */
  onFlowsStopping(): void {
    this.#areFlowsRunning = false;
    this.#startBuffering();
  }

  onFlowsStarted(): void {
    this.#areFlowsRunning = true;
    if (this.#sentBeforeDeploy.length > 0) this.#startBuffering();
  }

  #startBuffering(): void {
    if (this.#hasHooks) return;
    this.#hasHooks = true;
    this.RED.hooks.add('onReceive.datagate', (event) => this.#intercept(event, this.#sentBeforeDeploy));
    this.RED.hooks.add('preRoute.datagate', (event) => this.#intercept(event, this.#sentDuringDeploy));
    void this.#redeliverAfterDeploy();
  }

  #intercept({ msg, destination, cloneMessage }: MessageEvent, buffer: BufferedMessage[]): false | undefined {
    if (!FlowProducer.isTaggedForRedelivery(msg)) return undefined;
    buffer.push({ nodeId: destination.id, msg: cloneMessage ? this.RED.util.cloneMessage(msg) : msg });
    return false;
  }

  async #redeliverAfterDeploy(): Promise<void> {
    do {
      await deploys.waitUntilEnded();
      // A short deploy can end before the deliveries that were already queued for the old nodes.
      await new Promise(setImmediate);
    } while (deploys.isActive);
    this.RED.hooks.remove('*.datagate');
    this.#hasHooks = false;

    const undeliverable: BufferedMessage[] = [];
    for (const buffered of [...this.#sentBeforeDeploy, ...this.#sentDuringDeploy]) {
      const node = this.RED.nodes.getNode(buffered.nodeId);
      if (node) node.receive(buffered.msg);
      else undeliverable.push(buffered);
    }
    this.#sentDuringDeploy = [];
    // Flows that were only stopped may start again.
    this.#sentBeforeDeploy = this.#areFlowsRunning ? [] : undeliverable;
    if (this.#areFlowsRunning && undeliverable.length > 0)
      this.RED.log.warn(
        `Datagate: ${undeliverable.length} messages were discarded because the deploy removed their destination nodes.`,
      );
  }
}
