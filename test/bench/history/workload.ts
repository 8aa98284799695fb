// Seeded sensor readings, as JSON Lines for Datagate and as line protocol for the peers.
export const START_TIME = Date.UTC(2026, 0, 1);
export const BATCH_SIZE = 10_000;
/** 1,000 sensors report every 5 minutes. Other sensor counts keep this rate, and so the same span of time. */
export const MS_PER_ROW = 300;

/** A linear congruential generator of numbers in [0, 1). */
function createRandom() {
  let state = 1;
  return () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

/** A column whose value is a random walk of integers, divided by `divisor` on output. */
const createWalk = (name, type, initial, maxStep, divisor = 1) => ({
  name,
  type,
  initial,
  advance: (value, random) => Math.abs(value + Math.round((2 * random - 1) * maxStep)),
  format: (value) => String(value / divisor),
});

/** The queries aggregate the first column. */
const AIR_COLUMNS = [
  createWalk('no2', 'double', 214, 10, 10),
  createWalk('temp', 'double', 182, 3, 10),
  createWalk('hum', 'int', 55, 1),
];
const METER_COLUMNS = [
  createWalk('power', 'double', 12_345_678, 500_000, 1000),
  { ...createWalk('energy', 'long', 4e9, 0), advance: (value, random) => value + Math.floor(random * 900) },
  { ...createWalk('online', 'boolean', 0, 1), format: (value) => String(value % 20 !== 0) },
  {
    ...createWalk('state', 'string', 0, 1),
    format: (value) => ['"idle"', '"run"', '"fault"'][(value >> 2) % 3],
  },
];

const REGULAR = { sensorCount: 1000, columns: AIR_COLUMNS, maxJitterMs: 0 };

export const VARIANTS = {
  regular: REGULAR,
  'jittered times': { ...REGULAR, maxJitterMs: 30_000 },
  'other columns': { ...REGULAR, columns: METER_COLUMNS },
  '10 sensors': { ...REGULAR, sensorCount: 10 },
  '100,000 sensors': { ...REGULAR, sensorCount: 100_000 },
};

export const createWideVariant = (columnCount) => ({
  ...REGULAR,
  // With `id` and `time`.
  columns: Array.from({ length: columnCount - 2 }, (_, index) =>
    createWalk(`c${index}`, 'double', 214, 10, 10),
  ),
});

export const formatSchema = ({ columns }) =>
  ['id string', 'time timestamp', ...columns.map(({ name, type }) => `${name} ${type}`)].join(', ');

export function formatJsonLine(columns, sensor, time, values) {
  const properties = columns.map(({ name }, index) => `,"${name}":${values[index]}`).join('');
  return `{"id":"sensor-${sensor}","time":"${new Date(time).toISOString()}"${properties}}\n`;
}

export function formatProtocolLine(columns, sensor, time, values) {
  const fields = columns.map(
    ({ name, type }, index) => `${name}=${values[index]}${type === 'int' || type === 'long' ? 'i' : ''}`,
  );
  return `air,id=sensor-${sensor} ${fields.join()} ${time}000000\n`;
}

/** Yields request bodies of `batchSize` rows without end. Every call gives the same readings. */
export function* generateBatches({ sensorCount, columns, maxJitterMs }, formatLine, batchSize = BATCH_SIZE) {
  const random = createRandom();
  const states = columns.map(({ initial }) => new Float64Array(sensorCount).fill(initial));
  for (let rowIndex = 0; ;) {
    let body = '';
    for (const end = rowIndex + batchSize; rowIndex < end; rowIndex++) {
      const sensor = rowIndex % sensorCount;
      const time = START_TIME + (rowIndex - sensor) * MS_PER_ROW + Math.floor(random() * maxJitterMs);
      const values = columns.map(({ advance, format }, index) =>
        format((states[index][sensor] = advance(states[index][sensor], random()))),
      );
      body += formatLine(columns, sensor, time, values);
    }
    yield Buffer.from(body);
  }
}
