import uPlot from 'uplot';
import { getAttribute } from '../tuples/attribute-value';
import { h, Menu, renderIfChanged } from './dom';
import { type PartitionRows, type Row, COLOR_COUNT } from './live-window';
import { LANGUAGE, text } from './strings';
import { isCoordinate, getNumber, getEpochSeconds, formatValue } from './values';

// An attribute's choice starts with a dot, so that no name can be taken for these.
const ARRIVAL = 'arrival';
const ORDER = 'order';
const FONT = '12px system-ui, sans-serif';
const SAMPLED_ROWS = 20;
const TIME_LABELS = [
  [86_400, '{YYYY}-{MM}-{DD}', null, null, null, null, null, null, 1],
  [60, '{HH}:{mm}', null, null, '\n{YYYY}-{MM}-{DD}', null, null, null, 1],
  [1, '{HH}:{mm}:{ss}', null, null, null, null, null, null, 1],
  [0.001, '{HH}:{mm}:{ss}.{fff}', null, null, null, null, null, null, 1],
];

const axisNumbers = new Intl.NumberFormat(LANGUAGE, { maximumSignificantDigits: 6 });
const largeNumbers = new Intl.NumberFormat(LANGUAGE, { maximumSignificantDigits: 4, notation: 'compact' });

interface Line {
  partition: PartitionRows;
  /** Parallel to the chart's x values. */
  rows: (Row | undefined)[];
}

/** One numeric attribute over time, a line for each partition. */
export class Chart {
  readonly #measures: Menu;
  readonly #axes: Menu;
  readonly #area = h('div', { class: 'plot', role: 'img' });
  readonly #legend = h('div', { class: 'legend' });
  readonly element: HTMLElement;
  /** The attribute on show. */
  attribute: string | undefined;
  #plot: uPlot | undefined;
  #plotted = '';
  #lines: Line[] = [];
  readonly #resizing = new ResizeObserver(() => this.#plot?.setSize(this.#size));

  constructor(
    refresh: () => void,
    private readonly getPartitionLink: (partition: PartitionRows) => string,
  ) {
    this.#measures = new Menu(text('measure'), refresh);
    this.#axes = new Menu(text('axis'), refresh);
    const header = h('header', {}, h('h2', {}, text('chart')), this.#measures.element, this.#axes.element);
    this.element = h('section', { class: 'card chart' }, header, this.#area, this.#legend);
    this.#resizing.observe(this.#area);
  }

  render(partitions: PartitionRows[], columns: string[]): void {
    const drawn = partitions.slice(0, COLOR_COUNT);
    const sample = drawn.flatMap(({ history }) => history.slice(-SAMPLED_ROWS));
    const having = (read: typeof getNumber): string[] =>
      columns.filter((name) => sample.some(({ tuple }) => read(tuple, name) !== undefined));
    const times = having(getEpochSeconds);
    const measures = having(getNumber).filter((name) => !times.includes(name) && !isCoordinate(name));
    const attribute = (this.attribute = this.#measures.setChoices(measures.map((name) => [name, name])));
    this.element.hidden = attribute === undefined;
    if (attribute === undefined) return;

    const axis = this.#axes.setChoices(axisChoices(times, drawn)) ?? ARRIVAL;
    const { xs, lines } = alignLines(drawn, axis);
    this.#lines = lines;
    const series = lines.map(({ rows }) => rows.map((row) => row && getNumber(row.tuple, attribute)));

    const names = drawn.map(({ key, colorClass }) => [key, colorClass]);
    renderIfChanged(this.#legend, [names, partitions.length, attribute], () => [
      ...drawn.map((partition) => this.#legendItem(partition, attribute)),
      h(
        'span',
        { class: 'note' },
        partitions.length > COLOR_COUNT ? text('some', { shown: COLOR_COUNT, total: partitions.length }) : '',
      ),
    ]);
    const look = JSON.stringify([names, axis, getComputedStyle(this.#area).color]);
    if (look !== this.#plotted) {
      this.#plotted = look;
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#options(axis), [[]], this.#area);
    }
    this.#area.setAttribute('aria-label', text('chartOf', { name: attribute, count: xs.length }));
    this.#plot?.setData([xs, ...series]);
    this.#showValues();
  }

  close(): void {
    this.#resizing.disconnect();
    this.#plot?.destroy();
  }

  get #size(): { width: number; height: number } {
    return { width: this.#area.clientWidth, height: this.#area.clientHeight };
  }

  #legendItem(partition: PartitionRows, attribute: string): HTMLElement {
    const href = partition.key.length > 0 ? this.getPartitionLink(partition) : undefined;
    const name = h('span', {}, partition.label || attribute);
    return h(
      'a',
      { href, title: partition.label },
      h('i', { class: `dot ${partition.colorClass}` }),
      name,
      h('b'),
    );
  }

  /** The legend gives each line's value at the pointer, or else its latest, as it was sent. */
  #showValues(): void {
    const endIndex = (this.#plot?.cursor.idx ?? Infinity) + 1;
    this.#legend.querySelectorAll('b').forEach((element, lineIndex) => {
      const row = this.#lines[lineIndex]?.rows.slice(0, endIndex).findLast(Boolean);
      element.textContent = formatValue(row && getAttribute(row.tuple, this.attribute ?? ''));
    });
  }

  #options(axis: string): uPlot.Options {
    const style = getComputedStyle(this.#area);
    const colour = (name: string): string => style.getPropertyValue(`--${name}`);
    const common = { stroke: colour('muted'), font: FONT, ticks: { show: false } };
    const grid = { stroke: colour('line'), width: 1 };
    const time = axis !== ORDER;
    const labels = (_: uPlot, ticks: number[]): string[] =>
      ticks.map((tick) => (Math.abs(tick) < 1e6 ? axisNumbers : largeNumbers).format(tick));
    return {
      ...this.#size,
      legend: { show: false },
      cursor: { y: false, drag: { x: false } },
      padding: [10, 28, 0, 0],
      scales: { x: { time } },
      axes: [
        {
          ...common,
          grid: { show: false },
          size: 44,
          space: time ? 90 : 50,
          values: time ? TIME_LABELS : labels,
        },
        { ...common, grid, size: 56, space: 40, values: labels },
      ],
      series: [
        {},
        ...this.#lines.map(({ partition }) => ({
          stroke: colour(partition.colorClass),
          fill: this.#lines.length === 1 ? `${colour(partition.colorClass)}1f` : undefined,
          width: 1.75,
          spanGaps: true,
          points: { size: 5, space: 24, fill: colour(partition.colorClass) },
        })),
      ],
      hooks: { setCursor: [() => this.#showValues()] },
    };
  }
}

/** The first is the default. A batch arrives all at once, and so is better drawn in its order. */
function axisChoices(times: string[], partitions: PartitionRows[]): [string, string][] {
  const spread = partitions.every(
    ({ history }) => 2 * new Set(history.map((row) => row.arrived)).size >= history.length,
  );
  const own: [string, string][] = [
    [ARRIVAL, text('byArrival')],
    [ORDER, text('byOrder')],
  ];
  const attributes = times.map((name): [string, string] => [`.${name}`, text('by', { name })]);
  return [...attributes, ...(spread ? own : own.toReversed())];
}

/** uPlot's lines share one array of x values. A value is repeated as often as any line has rows at it. */
function alignLines(partitions: PartitionRows[], axis: string): { xs: number[]; lines: Line[] } {
  const getX = (row: Row, index: number): number | undefined => {
    if (axis === ORDER) return index + 1;
    return axis === ARRIVAL ? row.arrived / 1000 : getEpochSeconds(row.tuple, axis.slice(1));
  };
  const rowsByX = partitions.map(({ history }) => {
    const groups = new Map<number, Row[]>();
    for (const [index, row] of history.entries()) {
      const x = getX(row, index);
      if (x !== undefined && !groups.get(x)?.push(row)) groups.set(x, [row]);
    }
    return groups;
  });
  const distinctXs = [...new Set(rowsByX.flatMap((groups) => [...groups.keys()]))].sort((a, b) => a - b);
  const points = distinctXs.flatMap((x) => {
    const length = Math.max(...rowsByX.map((groups) => groups.get(x)?.length ?? 0));
    return Array.from({ length }, (_, occurrence) => ({ x, occurrence }));
  });
  const lines = partitions.map((partition, index) => ({
    partition,
    rows: points.map(({ x, occurrence }) => rowsByX[index]?.get(x)?.[occurrence]),
  }));
  return { xs: points.map(({ x }) => x), lines };
}
