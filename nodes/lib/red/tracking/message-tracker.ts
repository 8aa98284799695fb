import { deploys } from '../../flow-control/deploys';
import { destinations } from '../../flow-control/destinations';
import { FlowProducer } from '../../flow-control/producer';
import type { Receipt } from '../../flow-control/receipt';
import type { CompleteEvent, HookEvents, Message, NodeRed, RedNode, SendEvent, MessageEvent } from '../api';
import { getReceiptId } from '../../flow-control/message-id';
import { NodeBuffer } from './node-buffer';
import { reportsCompletion } from './topology';

const HOOK_LABEL = 'datagate-http-source';
const SWEEP_INTERVAL_MS = 500;

export type HookName = 'onReceive' | 'onComplete' | 'onSend';

/**
 * Follows rows through other packages' nodes with Node-RED's messaging hooks, and applies their routing.
 * A hook runs for every message of every flow, so each is installed only while an unsettled page needs it.
 */
export class MessageTracker {
  readonly #referenceCounts = new Map<HookName, number>();
  /** Null for a node that is not tracked. */
  readonly #buffersByNode = new WeakMap<RedNode, NodeBuffer | null>();
  readonly #activeBuffers = new Set<NodeBuffer>();
  #sweepTimer: NodeJS.Timeout | undefined;
  readonly #hooks: { [Name in HookName]: (event: HookEvents[Name]) => false | void } = {
    onReceive: (event) => this.#handleReceive(event),
    onComplete: (event) => this.#handleComplete(event),
    onSend: (events) => this.#handleSend(events),
  };

  constructor(private readonly RED: NodeRed) {}

  /** Installs `hooks` until `receipt` has settled. */
  track(receipt: Receipt, hooks: HookName[]): void {
    if (hooks.length === 0) return;
    for (const name of hooks) this.#retainHook(name);
    void receipt.settled.then(() => {
      for (const buffer of this.#activeBuffers) buffer.forget(receipt);
      for (const name of hooks) this.#releaseHook(name);
    });
  }

  #retainHook<Name extends HookName>(name: Name): void {
    const count = this.#referenceCounts.get(name) ?? 0;
    if (count === 0) this.RED.hooks.add<Name>(`${name}.${HOOK_LABEL}`, this.#hooks[name]);
    this.#referenceCounts.set(name, count + 1);
    this.#sweepTimer ??= setInterval(() => this.#sweep(), SWEEP_INTERVAL_MS).unref();
  }

  #releaseHook(name: HookName): void {
    const count = this.#referenceCounts.get(name)! - 1;
    if (count > 0) return void this.#referenceCounts.set(name, count);
    this.#referenceCounts.delete(name);
    this.RED.hooks.remove(`${name}.${HOOK_LABEL}`);
    if (this.#referenceCounts.size > 0) return;
    clearInterval(this.#sweepTimer);
    this.#sweepTimer = undefined;
    this.#activeBuffers.clear();
  }

  #handleReceive({ msg, destination: { node } }: MessageEvent): false | undefined {
    const receipt = findReceipt(msg);
    if (!receipt || !node) return undefined;
    const action = receipt.routing?.get(node.id);
    if (action === 'drop') return false;
    const destination = destinations.get(node);
    // A function node that returns a new object drops `msg.receipt`.
    if (destination || node.type === 'http-source') msg.receipt ??= receipt.id;
    if (destination && action === 'forward') {
      destination.forward(msg);
      return false;
    }
    let buffer = this.#buffersByNode.get(node);
    if (buffer === undefined) {
      buffer = reportsCompletion(node) ? new NodeBuffer(this.RED, node) : null;
      this.#buffersByNode.set(node, buffer);
    }
    if (buffer?.isEmpty) this.#activeBuffers.add(buffer);
    buffer?.add(msg, receipt);
    return undefined;
  }

  #handleComplete({ msg, node: { node }, error }: CompleteEvent): void {
    this.#buffersByNode.get(node)?.complete(msg, Boolean(error));
  }

  /** A joined message may contain rows of several pages, so it gets its own receipt, on which theirs depend. */
  #handleSend(events: SendEvent[]): void {
    const [event] = events;
    if (event?.source.node.type !== 'join') return;
    const buffer = this.#buffersByNode.get(event.source.node);
    const input = findReceipt(event.msg);
    if (!buffer || !input) return;
    const joined = FlowProducer.find(input.id)!.issueReceipt(input);
    this.track(joined, ['onReceive']);
    for (const { msg } of events) msg.receipt = joined.id;
    // The node completes the inputs synchronously after it sends.
    buffer.joinedReceipt = joined;
    queueMicrotask(() => {
      buffer.joinedReceipt = undefined;
      joined.markSent();
    });
  }

  #sweep(): void {
    if (deploys.isActive) return;
    for (const buffer of this.#activeBuffers) {
      if (buffer.isEmpty) this.#activeBuffers.delete(buffer);
      else buffer.sweep(SWEEP_INTERVAL_MS);
    }
  }
}

function findReceipt(msg: Message): Receipt | undefined {
  return FlowProducer.findReceipt(msg.receipt ?? getReceiptId(msg._msgid));
}
