export const TUPLES = '/view/ports/input/0/tuples';

/** A node with one port. */
export function createViewNode({ window, partitionBy, schema, ...options }: any = {}) {
  return { id: 'view', type: 'http-tuple-view', ports: [{ window, partitionBy, schema }], ...options };
}

export function toMessages(...payloads) {
  return payloads.map((payload) => ({ payload }));
}

/** The original's test data. */
export function createFixture(count = 20) {
  return Array.from({ length: count }, (_, i) => ({ i, c: i % 4, e: i % 3 !== 0 }));
}

const STATIONS: [string, number, number, number][] = [
  ['Plaza Elíptica', 40.385, -3.7187, 58],
  ['Castellana', 40.4399, -3.6904, 44],
  ['Retiro', 40.4144, -3.6825, 22],
  ['Casa de Campo', 40.4194, -3.7473, 12],
  ['Vallecas', 40.3882, -3.6515, 33],
  ['Barrio del Pilar', 40.4782, -3.7115, 27],
];

/** Made-up air readings of six stations, a minute apart, rising to a rush hour. */
export function createCityReadings(minutes, end = Date.UTC(2026, 2, 9, 9)) {
  return Array.from({ length: minutes }, (_, minute) =>
    STATIONS.map(([station, latitude, longitude, baseline], index) => {
      const rush = Math.exp(-(((minute - minutes * 0.62 - 2 * index) / (minutes / 4)) ** 2));
      const noise = Math.sin(minute * 0.9 + index * 2) + Math.sin(minute * minute + index) / 2;
      const no2 = baseline * (1 + 0.45 * rush) + noise * (0.6 + baseline / 40);
      return {
        station,
        observed: new Date(end - (minutes - 1 - minute) * 60_000).toISOString().replace('.000', ''),
        no2: Number(no2.toFixed(1)),
        pm10: Math.round(no2 * 0.4 + 8 + noise),
        temperature: Number((9 + minute / 30 + baseline / 50).toFixed(1)),
        latitude,
        longitude,
      };
    }),
  ).flat();
}
