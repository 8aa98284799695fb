import { deploys } from '../../flow-control/deploys';
import type { Receipt } from '../../flow-control/receipt';
import type { Message, NodeRed, RedNode } from '../api';

/** A node that completes no message for this long is assumed not to call `done`. It exceeds `http request`'s timeout. */
export const COMPLETION_TIMEOUT_MS = 150_000;
/** Core nodes that may buffer a message for any length of time. */
const UNTIMED_TYPES = new Set(['delay', 'join', 'batch', 'sort']);

/** Undocumented members of core nodes. */
interface CoreNode extends RedNode {
  /** The code of a `function` node. */
  func?: string;
  /** The queue of a rate-limiting `delay` node. */
  buffer?: unknown[];
  /** The timers of any other `delay` node. */
  idList?: unknown[];
}

/** The tracked messages that one node has received and not yet completed. */
export class NodeBuffer {
  /** The receipt of the message that this `join` node is sending now. */
  joinedReceipt: Receipt | undefined;
  readonly #receiptsByMessage = new WeakMap<Message, Receipt>();
  readonly #messageCounts = new Map<Receipt, number>();
  /** Whether the node completes every message without further input, so that a run may wait for it. */
  readonly #isSelfCompleting: boolean;
  #idleMs = 0;

  constructor(
    private readonly RED: NodeRed,
    private readonly node: CoreNode,
  ) {
    const { type, func } = node;
    this.#isSelfCompleting =
      type === 'delay' ||
      type === 'http request' ||
      (type === 'function' && !/\bnode\.done\b/.test(func ?? ''));
  }

  get isEmpty(): boolean {
    return this.#messageCounts.size === 0;
  }

  add(msg: Message, receipt: Receipt): void {
    const count = this.#messageCounts.get(receipt) ?? 0;
    if (count === 0 && this.#blocksDelivery(receipt)) receipt.retain();
    else if (count === 0) receipt.addBuffered();
    this.#messageCounts.set(receipt, count + 1);
    this.#receiptsByMessage.set(msg, receipt);
  }

  complete(msg: Message, hasFailed: boolean): void {
    const receipt = this.#receiptsByMessage.get(msg);
    if (!receipt) return;
    this.#receiptsByMessage.delete(msg);
    receipt.hasNodeError ||= hasFailed;
    this.#idleMs = 0;
    if (this.joinedReceipt) linkReceipts(receipt, this.joinedReceipt);
    // A closing core node completes the messages that it discards.
    if (deploys.isActive)
      void deploys.waitUntilEnded().then(() => this.#isReplaced() || this.#decrement(receipt));
    else this.#decrement(receipt);
  }

  /** Call periodically. It ends the wait for messages that the node will never complete. */
  sweep(elapsedMs: number): void {
    const { type, id, buffer = [], idList = [] } = this.node;
    this.#idleMs += elapsedMs;
    if (this.#isReplaced())
      this.#fail(`The ${type} node ${id} was redeployed while it had rows of this page.`);
    else if (type === 'delay' && buffer.length + idList.length === 0)
      this.#fail(`The delay node ${id} discarded rows of this page.`);
    else if (!UNTIMED_TYPES.has(type) && this.#idleMs >= COMPLETION_TIMEOUT_MS)
      for (const receipt of this.#messageCounts.keys()) this.#remove(receipt);
  }

  /** Stops tracking the messages of a receipt that has settled. */
  forget(receipt: Receipt): void {
    this.#messageCounts.delete(receipt);
  }

  #blocksDelivery(receipt: Receipt): boolean {
    return this.#isSelfCompleting && receipt.waitsForNodes;
  }

  #isReplaced(): boolean {
    return this.RED.nodes.getNode(this.node.id) !== this.node;
  }

  #decrement(receipt: Receipt): void {
    const count = this.#messageCounts.get(receipt);
    if (count === 1) this.#remove(receipt);
    else if (count) this.#messageCounts.set(receipt, count - 1);
  }

  #remove(receipt: Receipt): void {
    this.#messageCounts.delete(receipt);
    if (this.#blocksDelivery(receipt)) receipt.release();
    else receipt.removeBuffered();
  }

  #fail(reason: string): void {
    for (const receipt of this.#messageCounts.keys()) receipt.fail(new Error(reason));
    this.#messageCounts.clear();
  }
}

const inputsByJoinedReceipt = new WeakMap<Receipt, Set<Receipt>>();

/** Makes `input` wait for the joined message that contains one of its rows. */
function linkReceipts(input: Receipt, joined: Receipt): void {
  const inputs = inputsByJoinedReceipt.getOrInsertComputed(joined, () => new Set());
  if (inputs.has(input)) return;
  inputs.add(input);
  // The joined message skips a node only if all of its rows do.
  if (joined.routing && joined.routing !== input.routing)
    joined.routing = new Map([...joined.routing].filter(([id]) => input.routing?.has(id)));
  input.retain();
  input.dependOn(joined.settled);
  void joined.delivered.then((failure) => failure ?? input.release());
}
