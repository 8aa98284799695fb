import { isDeepStrictEqual } from 'node:util';
import type { RowSchema } from '../rows/row-schema';
import { compareKeys, type SortOrder } from './sort-order';
import type { DeliveryState, Outlier, Rejections, ResumePoint, RunResult, Watermark } from './state';
import { type Candidate, createEmptyResult, mergeWatermarks, WatermarkFilter } from './watermark';

/** A stored watermark may be this far ahead of the clock: it may be a local time without a UTC offset. */
const FUTURE_TOLERANCE_MS = 24 * 3_600_000;

/** The options that are the same for every destination group of a run. */
export interface RunParameters {
  /** `SourceIdentity.request`. */
  request: string;
  schema: RowSchema;
  /** Undefined without `incremental.field`. */
  order: SortOrder | undefined;
  initial: Watermark | undefined;
  usesResumeUrl: boolean;
}

/** Advances the state of one destination group during one run. */
export class GroupProgress {
  readonly filter: WatermarkFilter | undefined;
  state: DeliveryState;
  /** Whether this run reads again the rows that an earlier schema rejected. */
  readonly #isReplay: boolean;
  #rejectedCount = 0;

  constructor(
    readonly destinations: string[],
    stored: DeliveryState,
    private readonly parameters: RunParameters,
  ) {
    const { schema, order, initial } = parameters;
    this.state = { ...discardInvalidWatermark(stored, parameters), schema: stored.schema ?? schema };
    this.#isReplay = this.state.rejections !== undefined && !isDeepStrictEqual(this.state.schema, schema);
    // A rejected row is older than the URL, so only a read from the start returns it.
    if (this.#isReplay || !parameters.usesResumeUrl) delete this.state.resumeUrl;
    this.filter = order && new WatermarkFilter(this.state, initial, schema, this.#isReplay, order);
  }

  /** Whether the group must receive the row or, for a rejected record, whether it must be reported. */
  accept(candidate: Candidate): boolean {
    const isAccepted = this.filter?.accept(candidate) ?? true;
    if (isAccepted && candidate.row === undefined) this.#rejectedCount++;
    return isAccepted;
  }

  /** Returns what was accepted since the last call. */
  takeResult(): RunResult {
    const result = {
      ...(this.filter?.takeResult() ?? createEmptyResult()),
      rejectedCount: this.#rejectedCount,
    };
    this.#rejectedCount = 0;
    return result;
  }

  /** The interrupted run that a run which sends `since` can continue. */
  findResumePoint(since: string): ResumePoint | undefined {
    const { resume, rejections } = this.state;
    const { request, schema } = this.parameters;
    if (resume?.request !== request || (resume.since ?? this.filter?.lowerBound?.value ?? since) !== since)
      return undefined;
    const hasRejectedRows = rejections !== undefined || resume.result.rejectedCount > 0;
    return hasRejectedRows && !isDeepStrictEqual(resume.schema ?? schema, schema) ? undefined : resume;
  }

  /** Records a delivered page. `next` is undefined after the last page. */
  addPage(
    page: RunResult,
    next: Pick<ResumePoint, 'position' | 'since'> | undefined,
    resumeUrl: string | undefined,
  ): void {
    const { request, schema, order } = this.parameters;
    const result = this.state.resume?.result ?? createEmptyResult();
    if (order) result.watermark = mergeWatermarks(result.watermark, page.watermark, order);
    for (const outlier of page.outliers) result.outliers.push(outlier);
    result.rejectedCount += page.rejectedCount;
    if (next) this.state.resume = { ...next, request, schema, result };
    else this.state = this.#completeRun(result, resumeUrl ?? this.state.resumeUrl);
  }

  #completeRun(result: RunResult, resumeUrl: string | undefined): DeliveryState {
    const { schema, order } = this.parameters;
    // Without a watermark or a URL, the next run reads the rejected rows anyway.
    if (!order && resumeUrl === undefined) return { outliers: [], schema };
    const rejections = this.#updateRejections(result.rejectedCount);
    if (!order) return { outliers: [], schema, rejections, resumeUrl };
    // Sorted, so that groups that have the same rows have equal states.
    const merged = mergeWatermarks(result.watermark, this.state.watermark, order);
    const watermark = merged && { ...merged, rowDigests: merged.rowDigests.toSorted() };
    const lowerBound = rejections ? rejections.since : watermark;
    const lowerKey = lowerBound && order.getKey(lowerBound.sortValue);
    const isNeeded = ({ sortValue }: Outlier): boolean => {
      const key = sortValue === undefined ? undefined : order.getKey(sortValue);
      const comparison = key && lowerKey ? compareKeys(key, lowerKey) : NaN;
      if (!Number.isNaN(comparison)) return comparison >= 0;
      return rejections !== undefined || (key !== undefined && key.kind !== 'text');
    };
    const outliers = [...this.state.outliers, ...result.outliers].filter(isNeeded);
    return { watermark, outliers, schema, rejections, resumeUrl };
  }

  #updateRejections(count: number): Rejections | undefined {
    const { rejections, watermark, schema } = this.state;
    if (!rejections)
      return count > 0
        ? { count, since: watermark && { ...watermark, rowDigests: [] }, earlierSchemas: [] }
        : undefined;
    if (!this.#isReplay && (this.filter || this.state.resumeUrl))
      return { ...rejections, count: rejections.count + count };
    if (count === 0) return undefined;
    const previous = schema && watermark ? [{ schema, until: watermark.sortValue }] : [];
    return { count, since: rejections.since, earlierSchemas: [...rejections.earlierSchemas, ...previous] };
  }
}

/** A watermark in the future, or one that was chosen under the opposite `dateOrder`, would hide rows. */
function discardInvalidWatermark(state: DeliveryState, { order, schema }: RunParameters): DeliveryState {
  const { watermark } = state;
  if (!watermark || !order) return state;
  const previousOrder = state.schema?.dateOrder;
  if (previousOrder && schema.dateOrder && previousOrder !== schema.dateOrder) return { outliers: [] };
  if (!order.isFuture(order.getKey(watermark.sortValue), FUTURE_TOLERANCE_MS)) return state;
  return {
    outliers: watermark.rowDigests.map((rowDigest) => ({ sortValue: watermark.sortValue, rowDigest })),
  };
}
