import { type Fields, isRecord } from '../../lib/json/objects';
import { formatValue } from './values';

/** An element of a `snapshot` or `change` event. */
export interface Change {
  partition: unknown[];
  removed?: true;
  drop?: number;
  tuples?: unknown[];
  arrived?: number[];
}

export interface Row {
  tuple: Fields;
  /** Milliseconds since 1970. */
  arrived: number;
  /** Its sequence number in its partition, which orders rows with equal arrival times. */
  order: number;
  partition: PartitionRows;
}

/** The rows of one partition. */
export interface PartitionRows {
  key: string[];
  label: string;
  colorClass: string;
  rows: Row[];
  appendedCount: number;
  /** The rows that are plotted: `rows`, or for a `count(1)` window, all rows received since the page opened. */
  history: Row[];
}

export const COLOR_COUNT = 8;
const COLOR_CLASSES = Array.from({ length: COLOR_COUNT }, (_, index) => `tone-${index}`);
const MAX_COLUMNS = 100;
const MAX_HISTORY_LENGTH = 300;

/** The page's replica of a window. */
export class LiveWindow {
  readonly partitions = new Map<string, PartitionRows>();
  readonly columns = new Set<string>();
  changeCount = 0;
  readonly #colorClasses = new Map<string, string>();
  /** The partitions before the last `clear`, whose history is continued. */
  #previousPartitions = new Map<string, PartitionRows>();

  constructor(private readonly keepsHistory: boolean) {}

  /** Color assignments are preserved, so that filtering does not change them. */
  clear(): void {
    if (this.keepsHistory && this.partitions.size > 0) this.#previousPartitions = new Map(this.partitions);
    this.partitions.clear();
    this.columns.clear();
  }

  apply({ partition, removed, drop = 0, tuples = [], arrived = [] }: Change): void {
    this.changeCount++;
    const key = partition.map(formatValue);
    const id = JSON.stringify(key);
    if (removed) return void this.partitions.delete(id);
    const target = this.partitions.get(id) ?? this.#createPartition(id, key, arrived[0] ?? 0);
    target.rows.splice(0, drop);
    for (const [index, value] of tuples.entries()) {
      const tuple = isRecord(value) ? value : { value };
      const row = { tuple, arrived: arrived[index] ?? 0, order: target.appendedCount++, partition: target };
      target.rows.push(row);
      if (this.keepsHistory && target.history.push(row) > MAX_HISTORY_LENGTH) target.history.shift();
      for (const name of Object.keys(tuple)) if (this.columns.size < MAX_COLUMNS) this.columns.add(name);
    }
  }

  /** Recolors the charted partitions, the first `COLOR_COUNT` of `partitions`, where two have the same color. */
  separateColors(partitions: PartitionRows[]): void {
    const charted = partitions.slice(0, COLOR_COUNT);
    const unusedColors = COLOR_CLASSES.filter(
      (color) => !charted.some(({ colorClass }) => colorClass === color),
    );
    for (const [index, partition] of charted.entries()) {
      if (charted.findIndex(({ colorClass }) => colorClass === partition.colorClass) === index) continue;
      partition.colorClass = unusedColors.shift() as string;
    }
  }

  #createPartition(id: string, key: string[], arrived: number): PartitionRows {
    const colorClass =
      this.#colorClasses.get(id) ?? (COLOR_CLASSES[this.partitions.size % COLOR_COUNT] as string);
    if (this.#colorClasses.size < 1000) this.#colorClasses.set(id, colorClass);
    const rows: Row[] = [];
    // A new connection can resend the last tuple with an arrival time that differs by 1 ms.
    const previousHistory =
      this.#previousPartitions.get(id)?.history.filter((row) => row.arrived < arrived - 1) ?? [];
    const partition = {
      key,
      label: key.join(' · '),
      colorClass,
      rows,
      appendedCount: 0,
      history: this.keepsHistory ? previousHistory : rows,
    };
    this.partitions.set(id, partition);
    return partition;
  }
}
