import type UPlot from 'uplot';
import { formatCell, type Column, createHint } from '../../lib/editor';
import { ExactNumber } from '../../lib/json/exact-number';
import { type Fields, getOwn } from '../../lib/json/objects';
import { lazy } from '../../lib/lazy';
import { text } from '../panel';
import 'uplot/dist/uPlot.min.css';

const getUPlot = lazy(() => require('uplot/dist/uPlot.cjs.js') as typeof UPlot);

/** Distinguishable on light and dark backgrounds. */
const COLORS = ['#3b8fc4', '#dd8a2e', '#43a06c', '#c9589a'];
const MAX_BARS = 40;
const HEIGHT = 200;

const DATE = '{YYYY}-{MM}-{DD}';
/** uPlot's axis formats: the minimum tick interval in seconds, the label, and a suffix for when the year or day changes. */
const TIME_LABELS = [
  [86_400, DATE],
  ...[
    [60, '{HH}:{mm}'],
    [1, '{HH}:{mm}:{ss}'],
    [0.001, '{mm}:{ss}.{fff}'],
  ].map((step) => [...step, `\n${DATE}`, null, `\n${DATE}`, null, null, null, 1]),
];

function toNumber(value: unknown): number | null {
  return typeof value === 'number' || value instanceof ExactNumber ? Number(value) : null;
}

/** A time without a zone is taken as local, so the axis shows it as written. */
function toEpochSeconds(value: unknown): number | null {
  if (typeof value !== 'string' || !/^\d{4}-\d\d-\d\d(?:T|$)/.test(value)) return null;
  const time = Date.parse(value.includes('T') ? value : `${value}T00:00`);
  return Number.isNaN(time) ? null : time / 1000;
}

/** Plots the numeric columns against the first: as lines if that has times or numbers, and otherwise as bars. */
export function renderChart(columns: Column[], rows: Fields[]): JQuery {
  const isColumnOfType = (name: string, convert: typeof toNumber): boolean => {
    const values = rows.map((row) => getOwn(row, name)).filter((value) => value !== null);
    return values.length > 0 && values.every((value) => convert(value) !== null);
  };
  const [x = '', ...others] = columns.map(({ name }) => name);
  const series = others.filter((name) => isColumnOfType(name, toNumber)).slice(0, COLORS.length);
  if (series.length === 0) return createHint(text('sql.noChart'));
  if (isColumnOfType(x, toEpochSeconds)) return renderLineChart(rows, x, series, toEpochSeconds);
  // A few distinct numbers, such as status codes, are probably categories.
  return isColumnOfType(x, toNumber) && rows.length > MAX_BARS
    ? renderLineChart(rows, x, series, toNumber)
    : renderBarChart(rows, x, series);
}

function renderBarChart(allRows: Fields[], x: string, series: string[]): JQuery {
  const rows = allRows.slice(0, MAX_BARS);
  const groups = series.map((name, index) => {
    const values = rows.map((row) => toNumber(getOwn(row, name)) ?? 0);
    const minimum = Math.min(0, ...values);
    const formatPercent = (length: number): string =>
      `${(100 * length) / (Math.max(0, ...values) - minimum || 1)}%`;
    const cells = rows.flatMap((row, rowIndex) => {
      const value = values[rowIndex] ?? 0;
      const bar = $('<div>').css({
        marginLeft: formatPercent(Math.min(0, value) - minimum),
        width: formatPercent(Math.abs(value)),
        background: COLORS[index] ?? '',
      });
      const label = formatCell(getOwn(row, x));
      return [
        $('<span>').text(label).attr('title', label),
        $('<div>').append(bar),
        $('<span>').text(formatCell(getOwn(row, name))),
      ];
    });
    return $('<div class="datagate-bars">').append($('<strong>').text(name), cells);
  });
  const truncationNote =
    allRows.length > rows.length ? createHint(text('sql.firstRows', { number: rows.length })) : [];
  return $('<div class="datagate-chart">').append(groups, truncationNote);
}

function renderLineChart(
  allRows: Fields[],
  x: string,
  series: string[],
  toPosition: typeof toNumber,
): JQuery {
  const points = allRows.flatMap((row) => {
    const position = toPosition(getOwn(row, x));
    return position === null ? [] : [{ position, row }];
  });
  points.sort((a, b) => a.position - b.position);
  const element = $('<div class="datagate-chart">');
  const container = element[0] as HTMLElement;
  const createThemeColorGetter = (name: string) => (): string =>
    getComputedStyle(document.body).getPropertyValue(`--red-ui-${name}`);
  const gridStyle = { stroke: createThemeColorGetter('secondary-border-color'), width: 1 };
  const axis = {
    stroke: createThemeColorGetter('primary-text-color'),
    grid: gridStyle,
    ticks: gridStyle,
    font: '11px sans-serif',
  };
  const plot = new (getUPlot())(
    {
      width: 0,
      height: HEIGHT,
      scales: { x: { time: toPosition === toEpochSeconds } },
      axes: [
        { ...axis, space: 80, values: toPosition === toEpochSeconds ? TIME_LABELS : undefined },
        {
          ...axis,
          size: (_plot, labels) => 20 + 6 * Math.max(2, ...(labels ?? []).map(({ length }) => length)),
        },
      ],
      series: [
        { label: x },
        ...series.map((name, index) => ({
          label: name,
          stroke: COLORS[index],
          width: 2,
          value: (_plot: UPlot, _value: number, _series: number, pointIndex: number | null) =>
            formatCell(getOwn(points[pointIndex ?? -1]?.row ?? {}, name)),
        })),
      ],
    },
    [
      points.map(({ position }) => position),
      ...series.map((name) => points.map(({ row }) => toNumber(getOwn(row, name)))),
    ],
    container,
  );
  const observer = new ResizeObserver(() => {
    if (container.isConnected) return plot.setSize({ width: container.clientWidth, height: HEIGHT });
    observer.disconnect();
    plot.destroy();
  });
  observer.observe(container);
  return element;
}
