import { isRetryable } from '../errors';

/** `pending` means that the timeout expired while the messages were still being written. */
export type CommitResult = 'stored' | 'pending' | Error;

interface MessageGroup {
  pendingCount: number;
  /** The tracker's sequence number before the sender's first message. */
  startSequence: number;
  report?: ((result: CommitResult) => void) | undefined;
  timer?: NodeJS.Timeout;
}

/** Reports to a push source when its messages are committed. Messages are counted in groups, not individually. */
export class CommitTracker {
  /** The number of messages tracked so far. */
  sequence = 0;
  #openGroup: MessageGroup = { pendingCount: 0, startSequence: 0 };
  readonly #sealedGroups: MessageGroup[] = [];
  /** The latest message that failed with a retryable error. */
  #lastFailure: { sequence: number; error: Error } | undefined;

  /** Tracks one message, and returns the function to call when it is committed or fails. */
  track(): (failure?: Error) => void {
    const group = this.#openGroup;
    const sequence = ++this.sequence;
    group.pendingCount++;
    return (failure) => {
      group.pendingCount--;
      // An invalid record went to Catch, and resending it would fail again.
      const isLost = failure && isRetryable(failure);
      if (isLost && sequence > (this.#lastFailure?.sequence ?? 0))
        this.#lastFailure = { sequence, error: failure };
      this.#reportFinished();
    };
  }

  /**
   * Calls `report` once, for all messages after the given sequence number. Senders in one event-loop iteration
   * share a group, so a failure is reported to each of them. If an earlier group has timed out, it reports
   * immediately.
   */
  onCommitted(startSequence: number, timeoutMs: number, report: (result: CommitResult) => void): void {
    const group = this.#openGroup;
    const [oldest] = this.#sealedGroups;
    if (!oldest && group.pendingCount === 0) return report(this.#getFailureAfter(startSequence) ?? 'stored');
    if (oldest && !oldest.report) return report(this.#getFailureAfter(startSequence) ?? 'pending');
    this.#openGroup = { pendingCount: 0, startSequence: 0 };
    group.startSequence = startSequence;
    group.report = report;
    group.timer = setTimeout(
      () => reportResult(group, this.#getFailureAfter(startSequence) ?? 'pending'),
      timeoutMs,
    );
    this.#sealedGroups.push(group);
    this.#reportFinished();
  }

  #reportFinished(): void {
    for (let group = this.#sealedGroups[0]; group?.pendingCount === 0; group = this.#sealedGroups[0]) {
      this.#sealedGroups.shift();
      reportResult(group, this.#getFailureAfter(group.startSequence) ?? 'stored');
    }
  }

  #getFailureAfter(sequence: number): Error | undefined {
    return this.#lastFailure && this.#lastFailure.sequence > sequence ? this.#lastFailure.error : undefined;
  }
}

function reportResult(group: MessageGroup, result: CommitResult): void {
  const { report, timer } = group;
  group.report = undefined;
  clearTimeout(timer);
  report?.(result);
}
