import { getAttribute } from '../tuples/attribute-value';
import { h, createSvgElement } from './dom';
import type { PartitionRows, Row } from './live-window';
import { MapProjection } from './map-projection';
import { text } from './strings';
import { type Position, getPosition, formatValue } from './values';

const MAX_POINTS = 1000;
const MAX_LABELS = 12;
const MAX_LABEL_LENGTH = 22;
const MAX_TRACK_LENGTH = 100;
/** The rough size of a label, in pixels. */
const LETTER_WIDTH = 6.2;
const LABEL_HEIGHT = 25;

interface Marker extends Position {
  row: Row;
  label: string;
  /** Its earlier positions. */
  track: Position[];
}

/** Positions on a grid of latitude and longitude. It draws no streets, so it needs no network. */
export class PointMap {
  readonly #canvas = createSvgElement('svg', { role: 'group' });
  readonly #note = h('span', { class: 'note' });
  readonly element = h(
    'section',
    { class: 'card map' },
    h('header', {}, h('h2', {}, text('map')), this.#note),
    h('div', { class: 'plot' }, this.#canvas),
  );

  constructor(private readonly getPartitionLink: (partition: PartitionRows) => string) {
    // Markers are recreated on each update, so a `click` event may never fire.
    this.#canvas.addEventListener('pointerdown', ({ target, pointerType }) => {
      const link = (target as Element).closest('a')?.getAttribute('href');
      if (link && pointerType === 'mouse') location.hash = link;
    });
  }

  render(partitions: PartitionRows[], attribute: string | undefined): void {
    const markers = partitions.slice(0, MAX_POINTS).flatMap(createMarkers);
    this.element.hidden = markers.length === 0;
    if (markers.length === 0) return;
    const isTruncated = partitions.length > MAX_POINTS;
    this.#note.textContent = isTruncated
      ? text('some', { shown: markers.length, total: partitions.length })
      : (attribute ?? '');
    const { width, height } = this.#canvas.getBoundingClientRect();
    const positions = markers.flatMap((marker) => [marker, ...marker.track]);
    const projection = new MapProjection(positions, width, height);
    const hasLabels = markers.length <= MAX_LABELS;
    for (const [x, y] of hasLabels ? markers.map((marker) => projection.project(marker)) : []) {
      projection.reserveBox([{ x: x - 7, y: y - 7, width: 14, height: 14 }]);
    }
    this.#canvas.setAttribute('aria-label', text('map'));
    this.#canvas.replaceChildren(
      ...projection.createGrid(),
      ...markers.map((marker) => this.#createMarkerElement(marker, projection, attribute, hasLabels)),
      projection.createScaleBar(),
    );
  }

  #createMarkerElement(
    marker: Marker,
    projection: MapProjection,
    attribute: string | undefined,
    hasLabels: boolean,
  ): SVGElement {
    const { row, label, track } = marker;
    const [x, y] = projection.project(marker);
    const value = attribute === undefined ? '' : formatValue(getAttribute(row.tuple, attribute));
    const href = row.partition.key.length > 0 ? this.getPartitionLink(row.partition) : undefined;
    return createSvgElement(
      'a',
      { class: `marker ${row.partition.colorClass}`, href },
      createSvgElement(
        'title',
        {},
        [label, value, `${marker.latitude}, ${marker.longitude}`].filter(Boolean).join('\n'),
      ),
      track.length > 1 &&
        createSvgElement('polyline', {
          points: track.map((position) => projection.project(position).join()).join(' '),
        }),
      hasLabels && createSvgElement('circle', { class: 'halo', cx: x, cy: y, r: 11 }),
      createSvgElement('circle', { cx: x, cy: y, r: hasLabels ? 5.5 : 4 }),
      hasLabels && createLabel(x, y, label, value, projection),
    );
  }
}

/** Creates one marker per partition. Without partitions, one per `id`, or one per tuple that has no `id`. */
function createMarkers({ key, label, rows, history }: PartitionRows): Marker[] {
  const markers = new Map<unknown, Marker>();
  const recent = key.length > 0 ? history.slice(-MAX_TRACK_LENGTH) : rows.slice(-MAX_POINTS);
  for (const row of recent) {
    const position = getPosition(row.tuple);
    if (!position) continue;
    const name = key.length > 0 ? label : formatValue(getAttribute(row.tuple, 'id'));
    const markerId = key.length > 0 ? label : name || row;
    const track = markers.get(markerId)?.track ?? [];
    const last = track.at(-1);
    if (last?.latitude !== position.latitude || last.longitude !== position.longitude) track.push(position);
    markers.set(markerId, { ...position, row, label: name, track });
  }
  return [...markers.values()];
}

/** Positions the label on the first free side of the point. Returns undefined if none is free. */
function createLabel(
  x: number,
  y: number,
  label: string,
  value: string,
  projection: MapProjection,
): SVGElement | undefined {
  // Ids such as urn:ngsi-ld:Sensor:7 differ at their end.
  const shortLabel = label.startsWith('urn:') ? label.slice(label.lastIndexOf(':') + 1) : label;
  const name =
    shortLabel.length > MAX_LABEL_LENGTH ? `…${shortLabel.slice(1 - MAX_LABEL_LENGTH)}` : shortLabel;
  const size = { width: LETTER_WIDTH * Math.max(name.length, value.length), height: LABEL_HEIGHT };
  const box = projection.reserveBox([
    { ...size, x: x + 13, y: y - 12, arrivalTime: x + 13, anchor: 'start' },
    { ...size, x: x - 13 - size.width, y: y - 12, arrivalTime: x - 13, anchor: 'end' },
    { ...size, x: x - size.width / 2, y: y + 11, arrivalTime: x, anchor: 'middle' },
    { ...size, x: x - size.width / 2, y: y - 12 - size.height, arrivalTime: x, anchor: 'middle' },
  ]);
  if (!box) return undefined;
  return createSvgElement(
    'g',
    { 'text-anchor': box.anchor },
    createSvgElement('text', { x: box.arrivalTime, y: box.y + 10 }, name),
    createSvgElement('text', { x: box.arrivalTime, y: box.y + 23, class: 'value' }, value),
  );
}
