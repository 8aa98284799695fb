/** A reference model of the window policies: it copies arrays and simulates every millisecond. */
export class NaiveWindow {
  now = 0;
  partitions: any[] = [];
  inserts = 0;

  constructor(readonly spec) {
    this.receive({ reset: true });
  }

  listSnapshotTuples() {
    return this.partitions.flatMap(({ snapshot }) => snapshot.map(({ tuple }) => tuple));
  }

  countRetainedTuples() {
    return this.partitions.reduce(
      (sum, { live, snapshot }) => sum + Math.max(live.length, snapshot.length),
      0,
    );
  }

  receive({ payload, punct, reset }: any) {
    if (reset) {
      this.partitions = [];
      if (!this.spec.partitioned) this.#getOrCreatePartition('');
    } else if (punct) {
      if (this.spec.eviction.kind === 'punct')
        for (const partition of this.partitions) this.#trigger(partition);
    } else {
      this.#insert(payload);
    }
  }

  advanceClock(ms) {
    const { type, eviction, trigger, partitionEviction } = this.spec;
    const timePolicy = type === 'tumbling' ? eviction : trigger;
    for (const end = this.now + ms; this.now < end;) {
      this.now++;
      for (const partition of this.partitions) {
        if (type === 'sliding' && eviction.kind === 'time') {
          partition.live = partition.live.filter(({ time }) => this.now - time <= eviction.seconds * 1000);
          if (!trigger) this.#trigger(partition);
        }
        if (
          timePolicy?.kind === 'time' &&
          (this.now - partition.createdAt) % (timePolicy.seconds * 1000) === 0
        )
          this.#trigger(partition);
      }
      if (partitionEviction?.kind === 'partitionAge') {
        this.partitions = this.partitions.filter(
          ({ time }) => this.now - time < partitionEviction.seconds * 1000,
        );
      }
    }
  }

  #getOrCreatePartition(key) {
    if (!this.partitions.some((partition) => partition.key === key)) {
      this.partitions.push({ key, live: [], snapshot: [], createdAt: this.now, count: 0 });
    }
    return this.partitions.find((partition) => partition.key === key);
  }

  #trigger(partition) {
    partition.snapshot = [...partition.live];
    if (this.spec.type === 'tumbling') partition.live = [];
  }

  #insert(tuple) {
    const { type, eviction, trigger, partitioned } = this.spec;
    const partition = this.#getOrCreatePartition(partitioned ? tuple.k : '');
    const exceedsDelta = ({ kind, attribute, distance }: any = {}, earlier?) =>
      kind === 'delta' && earlier && tuple[attribute] - earlier[attribute] > Number(distance);

    if (type === 'tumbling') {
      if (exceedsDelta(eviction, partition.live[0]?.tuple)) this.#trigger(partition);
      partition.live.push({ tuple });
      if (partition.live.length === eviction.size) this.#trigger(partition);
    } else {
      partition.base ??= tuple;
      if (exceedsDelta(trigger, partition.base)) {
        this.#trigger(partition);
        partition.base = tuple;
      }
      if (partition.live.length === eviction.size) partition.live.shift();
      while (exceedsDelta(eviction, partition.live[0]?.tuple)) partition.live.shift();
      partition.live.push({ tuple, time: this.now });
      if (!trigger || ++partition.count % trigger.size === 0) this.#trigger(partition);
    }
    Object.assign(partition, { time: this.now, insertIndex: ++this.inserts });
    this.#evictPartitions();
  }

  #evictPartitions() {
    const { kind, size } = this.spec.partitionEviction ?? {};
    const exceedsLimit = () =>
      (kind === 'partitionCount' && this.partitions.length > size) ||
      (kind === 'tupleCount' && this.partitions.flatMap(({ live }) => live).length > size);
    const findLeastRecent = () => this.partitions.toSorted((a, b) => a.insertIndex - b.insertIndex)[0];
    const evict = () => this.partitions.splice(this.partitions.indexOf(findLeastRecent()), 1);
    if (!exceedsLimit()) return;
    while (findLeastRecent()?.live.length === 0) evict();
    while (exceedsLimit()) evict();
  }
}
