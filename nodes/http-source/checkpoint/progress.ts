import { isDeepStrictEqual } from 'node:util';
import { writeJson } from '../../lib/json/write';
import { waitWithTimeout } from '../../lib/async/timeout';
import type { Settings } from '../options';
import { isNumeric } from '../compare-numbers';
import { getRowSchema } from '../rows/row-schema';
import { GroupProgress } from './group-progress';
import { ReadPass } from './read-pass';
import { SortOrder } from './sort-order';
import type { DestinationGroup, Watermark } from './state';

/** A crash repeats about this much reading at most, and a fast run does not spend its time in fsync. */
const SAVE_INTERVAL_MS = 100;
/** A checkpoint with many row digests is saved less often: 1 ms later for this many. */
const DIGESTS_PER_MILLISECOND = 50;
/** A destination that is disconnected keeps its state until this many other groups are more recent. */
const MAX_INACTIVE_GROUPS = 32;

/** Resolves once rows that other nodes still buffer are stored, or with the reason why they were not. */
export type Barrier = Promise<Error | undefined>;

/** Advances a checkpoint during one run, and saves it periodically. */
export class Progress {
  /** Several only if destinations have different URLs from `incremental.resumePath`. */
  readonly passes: ReadPass[];
  readonly #groups: GroupProgress[] = [];
  readonly #inactiveGroups: DestinationGroup[] = [];
  readonly #ended = Promise.withResolvers<void>();
  #barrier: Barrier | undefined;
  #isDirty = false;
  #saving: Promise<void> | undefined;
  #failure: unknown;

  constructor(
    /** Identifies the run in its end message. */
    readonly id: string,
    storedGroups: DestinationGroup[],
    readonly destinations: string[],
    settings: Settings,
    request: string,
    private readonly save: (groups: DestinationGroup[], barrier: Barrier | undefined) => Promise<void> | void,
  ) {
    const { field, initial, resumePath } = settings.incremental ?? {};
    const order = field === undefined ? undefined : new SortOrder(field, settings.dateOrder);
    const parameters = {
      request,
      order,
      usesResumeUrl: resumePath !== undefined,
      schema: getRowSchema(settings),
      initial: initial === undefined ? undefined : createInitialWatermark(initial),
    };
    const unassigned = new Set(destinations);
    for (const { destinations: keys = destinations, state } of storedGroups) {
      const { active, inactive } = Object.groupBy(keys, (key) =>
        unassigned.delete(key) ? 'active' : 'inactive',
      );
      if (active)
        this.#groups.push(new GroupProgress(active, inactive ? structuredClone(state) : state, parameters));
      if (inactive) this.#inactiveGroups.push({ destinations: inactive, state });
    }
    if (unassigned.size > 0)
      this.#groups.push(new GroupProgress([...unassigned], { outliers: [] }, parameters));
    const groupsByUrl = Map.groupBy(this.#groups, ({ state }) => state.resumeUrl);
    this.passes = Array.from(groupsByUrl, ([url, groups]) => new ReadPass(groups, url, order));
  }

  /** The rejected rows of complete runs that no destination has received. */
  get rejectedCount(): number {
    return Math.max(...this.#groups.map(({ state }) => state.rejections?.count ?? 0));
  }

  /** The state to store. Groups that have caught up with each other are merged. */
  getGroups(): DestinationGroup[] {
    const groups: Required<DestinationGroup>[] = [];
    for (const { destinations, state } of this.#groups) {
      const equal = groups.find((group) => isDeepStrictEqual(group.state, state));
      if (equal) equal.destinations?.push(...destinations);
      else groups.push({ destinations: [...destinations], state });
    }
    return [...groups, ...this.#inactiveGroups.slice(0, MAX_INACTIVE_GROUPS)];
  }

  /** Call after a pass has changed the state. Throws if an earlier save failed. */
  scheduleSave(barrier?: Barrier): void {
    if (this.#failure) throw this.#failure;
    if (barrier) this.#barrier = this.#barrier?.then((failure) => failure ?? barrier) ?? barrier;
    this.#isDirty = true;
    this.#saving ??= this.#saveWhileDirty();
  }

  /** Resolves once every added page is saved, or waits only for its barrier. */
  async end(): Promise<void> {
    this.#ended.resolve();
    await this.#saving;
    if (this.#failure) throw this.#failure;
  }

  async #saveWhileDirty(): Promise<void> {
    try {
      while (this.#isDirty) {
        const digestCount = this.#groups
          .flatMap(({ state }) => [state, state.resume?.result])
          .reduce(
            (sum, part) => sum + (part?.watermark?.rowDigests.length ?? 0) + (part?.outliers.length ?? 0),
            0,
          );
        await waitWithTimeout(this.#ended.promise, SAVE_INTERVAL_MS + digestCount / DIGESTS_PER_MILLISECOND);
        this.#isDirty = false;
        await this.save(this.getGroups(), this.#barrier);
      }
    } catch (error) {
      this.#failure = error;
    }
    this.#saving = undefined;
  }
}

function createInitialWatermark(initial: string): Watermark {
  const isJsonNumber = isNumeric(initial) && !/^-?0\d/.test(initial);
  return { value: isJsonNumber ? initial : writeJson(initial), sortValue: initial, rowDigests: [] };
}
