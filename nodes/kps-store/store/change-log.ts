import { GatewayError } from '../../lib/errors';
import { createValidator } from '../../lib/json/validate';
import { chunkBySize, getNextKey, type Key, scanBatches, type Storage } from '../storage/storage';
import type { Change } from './edit';
import { encodeInteger, getChangeLogPrefix } from './keys';
import type { RowCodec } from './stored-row';

const MAX_ENTRY_LENGTH = 256 * 1024;
const RETENTION_MS = 5 * 60_000;
const READ_BATCH_SIZE = 50;

/** One line of a log entry is `<event> <row JSON>`. These event names are the stored format. */
const STORED_EVENTS_V2 = ['create', 'update', 'delete', 'expire', 'clear'] as const;
type StoredChangeV2 = { event: (typeof STORED_EVENTS_V2)[number]; row: string };

const validateChange = createValidator<StoredChangeV2>({
  type: 'object',
  properties: { event: { enum: STORED_EVENTS_V2 }, row: { type: 'string', pattern: '^(?:\\{|null$)' } },
});

export interface Watcher {
  /** `codec` decrypts the changes. */
  onChanges(changes: Change[], codec: RowCodec): void;
  onError(error: Error): void;
}

/** Adds the log entries of one commit to its `writes`, for the watchers in every process. */
export function logChanges(writes: Map<Key, string | undefined>, revision: number, changes: Change[]): void {
  const lines = changes.map(({ event, json }) => `${event satisfies StoredChangeV2['event']} ${json}`);
  let index = 0;
  for (const chunk of chunkBySize(lines, Infinity, MAX_ENTRY_LENGTH, (line) => line.length))
    writes.set(getChangeLogPrefix(revision) + encodeInteger(index++), chunk.join('\n'));
}

/** Delivers the changes of a shared store to `watchers` in commit order, and deletes entries after `RETENTION_MS`. */
export class ChangeLogReader {
  #nextKey: Key;
  #trimPoint: { revision: number; time: number };

  constructor(
    private readonly storage: Storage,
    private readonly codec: RowCodec,
    private lastRevision: number,
    private readonly watchers: ReadonlySet<Watcher>,
  ) {
    this.#nextKey = getChangeLogPrefix(lastRevision + 1);
    this.#trimPoint = { revision: lastRevision, time: Date.now() };
  }

  /** `revision` is below the last one if the database was restored to an earlier state. */
  async advanceTo(revision: number, signal: AbortSignal): Promise<void> {
    if (revision > this.lastRevision && this.watchers.size > 0) await this.#deliverChanges(revision);
    this.lastRevision = revision;
    this.#nextKey = getChangeLogPrefix(revision + 1);
    if (Date.now() - this.#trimPoint.time < RETENTION_MS) return;
    const to = getChangeLogPrefix(this.#trimPoint.revision + 1);
    this.#trimPoint = { revision, time: Date.now() };
    await this.storage.deleteRange({ from: getChangeLogPrefix(0), to }, signal);
  }

  async #deliverChanges(revision: number): Promise<void> {
    const [firstEntry] = await this.storage.get([
      getChangeLogPrefix(this.lastRevision + 1) + encodeInteger(0),
    ]);
    const range = { from: this.#nextKey, to: getChangeLogPrefix(revision + 1) };
    for await (const entries of scanBatches(this.storage, range, READ_BATCH_SIZE)) {
      for (const { key, value } of entries) {
        this.#nextKey = getNextKey(key);
        const changes = value.split('\n').map(parseLine);
        for (const watcher of this.watchers) watcher.onChanges(changes, this.codec);
      }
    }
    if (firstEntry !== undefined) return;
    const error = new GatewayError(
      'unavailable',
      'Some changes were missed while the database was unreachable.',
    );
    for (const watcher of this.watchers) watcher.onError(error);
  }
}

function parseLine(line: string): Change {
  const separator = line.indexOf(' ');
  const { event, row } = validateChange(
    { event: line.slice(0, separator), row: line.slice(separator + 1) },
    (reason) => new GatewayError('unavailable', `An entry of the store's change log is damaged: ${reason}.`),
  );
  return { event, json: row };
}
