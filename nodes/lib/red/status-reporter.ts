import type { Status, Translate } from '../status';

/** Updates are throttled, because each is sent to all editors and Status nodes. */
const UPDATE_INTERVAL_MS = 250;
/** A status can quote client input. */
const MAX_TEXT_LENGTH = 1000;
const FILLS = { idle: 'grey', ok: 'green', busy: 'blue', warning: 'yellow', error: 'red' };

/** Publishes a node's status: its first active error, or else its activity with warnings and the rejection count. */
export class StatusReporter {
  readonly #errors = new Map<string, string>();
  readonly #warnings = new Map<string, string>();
  #activity: Status | (() => Status) | undefined;
  #rejectionCount = 0;
  #lastRejection = '';
  #publishedKey = '';
  #timer: NodeJS.Timeout | undefined;
  #isStale = false;
  #isClosed = false;

  constructor(
    private readonly publish: (status: object) => void,
    private readonly translate: Translate,
    private readonly onClose: () => void,
  ) {}

  /** Can be called for every message. A function is evaluated only when the status is published. */
  set(activity: Status | (() => Status)): void {
    this.#activity = activity;
    this.#scheduleUpdate();
  }

  /** Shows `text` in red instead of the activity. An undefined `text` clears the error of `topic`. */
  setError(topic: string, text: string | undefined): void {
    if (text === undefined) this.#errors.delete(topic);
    else this.#errors.set(topic, text);
    this.#scheduleUpdate();
  }

  /** Shows `text` in yellow after the activity. An undefined `text` clears the warning of `topic`. */
  warning(topic: string, text: string | undefined): void {
    if (text === undefined) this.#warnings.delete(topic);
    else this.#warnings.set(topic, text);
    this.#scheduleUpdate();
  }

  countRejection(reason: string): void {
    this.#rejectionCount++;
    this.#lastRejection = reason;
    this.#scheduleUpdate();
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.publish({});
    this.onClose();
  }

  listErrors(): string[] {
    return [...this.#errors.values()];
  }

  #scheduleUpdate(): void {
    this.#isStale = true;
    if (!this.#timer && !this.#isClosed) this.#timer = setTimeout(() => this.#publishUpdate(), 0);
  }

  #publishUpdate(): void {
    this.#timer = this.#isStale ? setTimeout(() => this.#publishUpdate(), UPDATE_INTERVAL_MS) : undefined;
    if (!this.#isStale) return;
    this.#isStale = false;
    const { level, text } = this.#getStatus();
    if (this.#publishedKey === level + text) return;
    this.#publishedKey = level + text;
    const shape = level === 'error' || level === 'idle' ? 'ring' : 'dot';
    this.publish(text === '' ? {} : { fill: FILLS[level], shape, text: text.slice(0, MAX_TEXT_LENGTH) });
  }

  #getStatus(): Status {
    const [error] = this.#errors.values();
    if (error !== undefined) return { level: 'error', text: error };
    const activity = typeof this.#activity === 'function' ? this.#activity() : this.#activity;
    const warnings = [...this.#warnings.values()];
    if (this.#rejectionCount > 0)
      warnings.push(
        `${this.translate('common.status.refused', { number: this.#rejectionCount })}: ${this.#lastRejection}`,
      );
    if (warnings.length === 0) return activity ?? { level: 'idle', text: '' };
    const level = activity?.level === 'error' ? 'error' : 'warning';
    return { level, text: (activity ? [activity.text, ...warnings] : warnings).join(' · ') };
  }
}
