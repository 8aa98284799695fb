/** A receipt waits this long, and then `IDLE_ITERATIONS`, after its reference count reaches 0. */
const IDLE_MS = 25;
/** Node-RED delivers a message across one wire per event-loop iteration, so this covers paths of up to 64 nodes. */
const IDLE_ITERATIONS = 64;

/** What a node does with a row that its destination already has: `drop` it, or `forward` it without storing it. */
export type Routing = ReadonlyMap<string, 'drop' | 'forward'>;

export interface ReceiptOptions {
  /** By node id. Undefined if every node receives the messages. */
  routing?: Routing | undefined;
  /** Whether `delivered` waits for messages in a `delay`, `function` or `http request` node. */
  waitsForNodes?: boolean;
}

/** Tracks the messages of one page to every node that they reach. Its promises resolve with the first failure. */
export class Receipt {
  readonly #delivered = Promise.withResolvers<Error | undefined>();
  readonly #settled = Promise.withResolvers<Error | undefined>();
  /** Resolves once no node is working on a message. Some may still be buffered, for example by a `join` node. */
  readonly delivered = this.#delivered.promise;
  /** Resolves once no message is buffered either, so all that reached a storage node are committed. */
  readonly settled = this.#settled.promise;
  isSettled = false;
  /** Whether another package's node, such as a `function` node that throws, failed on one of the messages. */
  hasNodeError = false;
  /** The source owns one reference until it has sent the last message. */
  #referenceCount = 1;
  #bufferedCount = 0;
  #timer: NodeJS.Timeout | undefined;
  #immediate: NodeJS.Immediate | undefined;

  routing: Routing | undefined;
  readonly waitsForNodes: boolean;

  /** `id` is the value of `msg.receipt`. It is a string, so that it survives cloning. */
  constructor(
    readonly id: string,
    { routing, waitsForNodes = true }: ReceiptOptions = {},
  ) {
    this.routing = routing;
    this.waitsForNodes = waitsForNodes;
  }

  /** Call when a node starts work on a message. */
  retain(): void {
    if (this.#referenceCount++ === 0) this.#cancelIdleWait();
  }

  release(): void {
    if (--this.#referenceCount === 0)
      this.#timer = setTimeout(() => this.#countDown(IDLE_ITERATIONS), IDLE_MS);
  }

  /** The source calls this once, after sending the page's last message. */
  markSent(): void {
    this.release();
  }

  /** Call when a node buffers a message, perhaps until more input arrives. It delays `settled` but not `delivered`. */
  addBuffered(): void {
    this.#bufferedCount++;
  }

  removeBuffered(): void {
    // The message is now on a wire, so the idle wait restarts.
    this.retain();
    this.#bufferedCount--;
    this.release();
  }

  /** Defers `settled` until `other` has settled, and fails if `other` does. */
  dependOn(other: Promise<Error | undefined>): void {
    this.addBuffered();
    void other.then((failure) => (failure ? this.fail(failure) : this.removeBuffered()));
  }

  fail(failure: Error): void {
    this.#referenceCount = Infinity;
    this.#cancelIdleWait();
    this.#delivered.resolve(failure);
    this.#settled.resolve(failure);
  }

  #countDown(iterations: number): void {
    if (iterations > 0) {
      this.#immediate = setImmediate(() => this.#countDown(iterations - 1));
      return;
    }
    this.isSettled = this.#bufferedCount === 0;
    this.#delivered.resolve(undefined);
    if (this.isSettled) this.#settled.resolve(undefined);
  }

  #cancelIdleWait(): void {
    clearTimeout(this.#timer);
    clearImmediate(this.#immediate);
  }
}
