import { createSvgElement } from './dom';
import { formatNumber } from './strings';
import type { Position } from './values';

const MARGIN = 44;
const METERS_PER_DEGREE = 111_195;
/** The span around a single point. */
const MIN_SPAN_DEGREES = 0.002;

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

function isOverlapping(a: Box, b: Box): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

/** The 1, 2 or 5 times a power of ten that is next below `size`. */
function floorToRoundStep(size: number): number {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([5, 2].find((step) => step * power <= size) ?? 1);
}

function getExtent(values: number[]): { middle: number; span: number } {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  return { middle: (low + high) / 2, span: Math.max(high - low, MIN_SPAN_DEGREES) };
}

/** An equirectangular projection that fits positions into a box, true to scale at their central latitude. */
export class MapProjection {
  readonly #reservedBoxes: Box[] = [];
  readonly #center: Position;
  readonly #pixelsPerLatitude: number;
  readonly #pixelsPerLongitude: number;

  constructor(
    positions: Position[],
    readonly width: number,
    readonly height: number,
  ) {
    const latitudes = getExtent(positions.map(({ latitude }) => latitude));
    const longitudes = getExtent(positions.map(({ longitude }) => longitude));
    const longitudeScale = Math.max(Math.cos((latitudes.middle * Math.PI) / 180), 0.05);
    const getInnerSize = (side: number): number => Math.max(side - 2 * MARGIN, MARGIN);
    this.#center = { latitude: latitudes.middle, longitude: longitudes.middle };
    this.#pixelsPerLatitude = Math.min(
      getInnerSize(height) / latitudes.span,
      getInnerSize(width) / (longitudes.span * longitudeScale),
    );
    this.#pixelsPerLongitude = this.#pixelsPerLatitude * longitudeScale;
  }

  project({ latitude, longitude }: Position): [number, number] {
    return [
      this.width / 2 + (longitude - this.#center.longitude) * this.#pixelsPerLongitude,
      this.height / 2 - (latitude - this.#center.latitude) * this.#pixelsPerLatitude,
    ];
  }

  /** Reserves the first of these boxes that is inside the frame and free, and returns it. */
  reserveBox<B extends Box>(boxes: B[]): B | undefined {
    const isInside = ({ x, y, width, height }: Box): boolean =>
      x >= 0 && y >= 0 && x + width <= this.width && y + height <= this.height;
    const free = boxes.find(
      (box) => isInside(box) && !this.#reservedBoxes.some((other) => isOverlapping(box, other)),
    );
    if (free) this.#reservedBoxes.push(free);
    return free;
  }

  createGrid(): SVGElement[] {
    const { latitude, longitude } = this.#center;
    const createLine = (
      ends: Record<string, number>,
      labelPosition: Record<string, number>,
      degrees: number,
    ): SVGElement =>
      createSvgElement(
        'g',
        { class: 'grid' },
        createSvgElement('line', ends),
        createSvgElement('text', labelPosition, `${degrees}°`),
      );
    return [
      ...getTicks(latitude, this.height, this.#pixelsPerLatitude, 90).map((degrees) => {
        const [, y] = this.project({ latitude: degrees, longitude });
        return createLine({ x2: this.width, y1: y, y2: y }, { x: 6, y: y - 4 }, degrees);
      }),
      ...getTicks(longitude, this.width, this.#pixelsPerLongitude, 180).map((degrees) => {
        const [x] = this.project({ latitude, longitude: degrees });
        return createLine({ x1: x, x2: x, y2: this.height }, { x: x + 4, y: 13 }, degrees);
      }),
    ];
  }

  createScaleBar(): SVGElement {
    const metersPerPixel = METERS_PER_DEGREE / this.#pixelsPerLatitude;
    const meters = floorToRoundStep(90 * metersPerPixel);
    const [x, y] = [this.width - 12, this.height - 10];
    return createSvgElement(
      'g',
      { class: 'scale' },
      createSvgElement('path', { d: `M${x} ${y - 4}v4h${-meters / metersPerPixel}v-4` }),
      createSvgElement(
        'text',
        { x: x - 4, y: y - 5 },
        meters < 1000 ? `${formatNumber(meters)} m` : `${formatNumber(meters / 1000)} km`,
      ),
    );
  }
}

/** Round-numbered degrees within `pixels` around `middle`, excluding the corners, where labels would overlap. */
function getTicks(middle: number, pixels: number, pixelsPerDegree: number, maxDegrees: number): number[] {
  const step = floorToRoundStep(140 / pixelsPerDegree);
  const halfSpan = (pixels / 2 - 30) / pixelsPerDegree;
  const ticks: number[] = [];
  for (let count = Math.ceil((middle - halfSpan) / step); count * step <= middle + halfSpan; count++) {
    ticks.push(Number((count * step).toPrecision(10)));
  }
  return ticks.filter((degrees) => Math.abs(degrees) <= maxDegrees);
}
