import { parseJson } from '../../lib/json/parse';
import { getOwn } from '../../lib/json/objects';
import type { AttributeSummary } from '../stats/attribute-stats';
import type { PartitionStats } from '../stats/rolling-stats';
import { addDecimals, type Decimal, divideDecimal, formatDecimal, toDecimal } from '../window/decimal';
import { request } from './api';
import { h, renderIfChanged } from './dom';
import { formatNumber, text } from './strings';
import { compareValues, formatValue } from './values';

const MIN_INTERVAL_MS = 500;
/** The pause after a request, as a multiple of its duration, which bounds the load on the server. */
const PAUSE_FACTOR = 10;

export interface SummaryQuery {
  /** The `/stats` URL with its partition parameters. */
  path: string;
  attribute: string | undefined;
  isPartitioned: boolean;
  /** The part of the filter that the server cannot apply. */
  includes: (key: string[]) => boolean;
}

/** The counts, and the charted attribute's extremes and mean, over the whole window. */
export class Summary {
  readonly element = h('dl', { class: 'card figures' });
  /** Undefined until the first response. */
  tupleCount: number | undefined;
  #nextQuery: SummaryQuery | undefined;
  #isBusy = false;

  constructor(private readonly onCountChange: () => void) {}

  /** Requests `/stats`. Calls during a request or the pause after it result in one further request. */
  async refresh(query: SummaryQuery): Promise<void> {
    this.#nextQuery = query;
    if (this.#isBusy) return;
    this.#isBusy = true;
    for (let next: SummaryQuery | undefined = query; next; next = this.#nextQuery) {
      this.#nextQuery = undefined;
      const start = performance.now();
      // The page reports a lost connection itself, and refreshes again when it is restored.
      await this.#load(next).catch(() => undefined);
      const pauseMs = Math.max(MIN_INTERVAL_MS, PAUSE_FACTOR * (performance.now() - start));
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
    this.#isBusy = false;
  }

  async #load({ path, attribute, isPartitioned, includes }: SummaryQuery): Promise<void> {
    const all = parseJson(await (await request(path)).text()) as PartitionStats[];
    const partitions = all.filter(
      ({ partition, count }) => count > 0 && includes(partition.map(formatValue)),
    );
    const tupleCount = partitions.reduce((total, { count }) => total + count, 0);
    const figures: [string, string][] = [[text('table'), formatNumber(tupleCount)]];
    if (isPartitioned) figures.push([text('partitions'), formatNumber(partitions.length)]);
    if (attribute !== undefined) {
      const summaries = partitions.flatMap(({ attributes }) => getOwn(attributes, attribute) ?? []);
      figures.push(...formatFigures(attribute, summaries as AttributeSummary[]));
    }
    renderIfChanged(this.element, figures, () =>
      figures.map(([name, value]) =>
        h('div', {}, h('dt', { title: name }, name), h('dd', { title: value }, value)),
      ),
    );
    if (tupleCount === this.tupleCount) return;
    this.tupleCount = tupleCount;
    this.onCountChange();
  }
}

function formatFigures(name: string, summaries: AttributeSummary[]): [string, string][] {
  if (summaries.length === 0) return [];
  const min = formatValue(
    summaries.map((summary) => summary.min).reduce((a, b) => (compareValues(b, a) < 0 ? b : a)),
  );
  const max = formatValue(
    summaries.map((summary) => summary.max).reduce((a, b) => (compareValues(b, a) > 0 ? b : a)),
  );
  const count = summaries.reduce((total, summary) => total + summary.count, 0);
  const sum = summaries.reduce<Decimal>(
    (total, summary) => addDecimals(total, toDecimal(summary.sum) ?? 0),
    0,
  );
  const scale = Math.max(...[min, max].map((digits) => /\.(\d+)/.exec(digits)?.[1]?.length ?? 0));
  return [
    [text('lowest', { name }), min],
    [text('mean', { name }), formatMean(formatDecimal(divideDecimal(sum, count)), scale)],
    [text('highest', { name }), max],
  ];
}

/** Rounds to two more decimal places than the extremes have, and to no fewer than four significant digits. */
function formatMean(digits: string, scale: number): string {
  // A decimal point in every language, as in the tuples beside it.
  const rounded = new Intl.NumberFormat('en', {
    maximumFractionDigits: Math.min(scale + 2, 15),
    maximumSignificantDigits: 4,
    roundingPriority: 'morePrecision',
    useGrouping: false,
  }).format(digits as `${number}`);
  return rounded === digits ? digits : `≈ ${rounded}`;
}
