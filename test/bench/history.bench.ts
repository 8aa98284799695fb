// Sensor history against QuestDB and InfluxDB. BENCH_SCALE multiplies the row counts, and BENCH_PARTS is a regular
// expression that selects among the names in PARTS.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { catalogOptions } from '../../nodes/stream-view-format/options';
import { startDatagate, startInfluxDb, startQuestDb } from './history/databases';
import {
  BATCH_SIZE,
  createWideVariant,
  generateBatches,
  MS_PER_ROW,
  START_TIME,
  VARIANTS,
} from './history/workload';
import { measureLoopDelay, measureMedians, measureSeconds } from './measure';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const scaleRows = (rowCount, batchSize = BATCH_SIZE) => Math.ceil((rowCount * SCALE) / batchSize) * batchSize;
const ROW_COUNT = scaleRows(5_000_000);
const QUERY_RUNS = 11;
const DAY_MS = 86_400_000;
const END_TIME = START_TIME + ROW_COUNT * MS_PER_ROW + DAY_MS;
/** "Linear" allows ten times the data to take this many times as long. */
const MAX_LINEAR_RATIO = 11;

const formatCount = (count) => count.toLocaleString('en-US');

/** Each takes the index of the run, so that no two runs have the same bounds. */
const QUERIES = {
  days: (database, run) => database.aggregateDays(START_TIME + run * 1000, END_TIME),
  daysByTimeBucket: (database, run) => database.aggregateDaysByTimeBucket?.(START_TIME + run * 1000),
  sensorDay(database, run) {
    const start = START_TIME + (run % Math.ceil((ROW_COUNT * MS_PER_ROW) / DAY_MS)) * DAY_MS;
    return database.aggregateSensorHours(`sensor-${run % 10}`, start, start + DAY_MS - run);
  },
  latest: (database, run) => database.findLatestValues(START_TIME - run * 1000),
};

async function withDatabase(starting, action) {
  const database = await starting;
  try {
    return await action(database);
  } finally {
    await database.stop();
  }
}

/** Returns the seconds until `bodies` are written, two at a time, and a count gives `expectedRowCount`. */
function timeIngest(database, bodies, expectedRowCount, write = database.writeBatch) {
  const queue = bodies.values();
  const writeAll = async () => {
    for (const body of queue) await write(body);
  };
  return measureSeconds(async () => {
    await Promise.all([writeAll(), writeAll()]);
    // QuestDB applies its write-ahead log after it has responded.
    let rowCount;
    while ((rowCount = await database.countRows()) < expectedRowCount) await sleep(20);
    assert.equal(rowCount, expectedRowCount);
  });
}

function createBodies(database, variant, rowCount, batchSize = BATCH_SIZE) {
  return generateBatches(variant, database.formatLine, batchSize)
    .take(rowCount / batchSize)
    .toArray();
}

/** Returns the median time in milliseconds, and the row count and sum of values over all runs. */
async function timeQuery(database, runQuery) {
  const results: any[] = [];
  const [median] = await measureMedians(QUERY_RUNS, [
    () => measureSeconds(async () => results.push(await runQuery(database, results.length))),
  ]);
  const rows = results.flatMap((result) => result ?? []);
  const sum = rows.flatMap((row) => row.slice(1)).reduce((total, value) => total + value, 0);
  return { ms: 1000 * median, rowCount: rows.length, sum };
}

/** Loads the workload, runs each query, and stops the database. */
async function measureDatabase(starting, variant) {
  const database = await starting;
  const result: any = {};
  try {
    const bodies = createBodies(database, variant, ROW_COUNT);
    const runIngest = async () =>
      (result.rowsPerSecond = ROW_COUNT / (await timeIngest(database, bodies, ROW_COUNT)));
    if (database.red) result.loopDelayMs = await measureLoopDelay(database.red, runIngest);
    else await runIngest();
    for (const [name, runQuery] of Object.entries(QUERIES))
      result[name] = await timeQuery(database, runQuery);
    result.megabytes = database.getResidentMegabytes();
  } finally {
    result.bytesPerRow = (await database.stop()) / ROW_COUNT;
  }
  return result;
}

function assertSameResult(actual, expected, label) {
  assert.ok(expected.rowCount > 0, `${label}: no rows`);
  assert.equal(actual.rowCount, expected.rowCount, label);
  assert.ok(
    Math.abs(actual.sum / expected.sum - 1) < 1e-9,
    `${label}: sum ${actual.sum}, expected ${expected.sum}`,
  );
}

async function compareWithPeers(report, variantName) {
  const variant = VARIANTS[variantName];
  const datagate = await measureDatabase(startDatagate(variant), variant);
  const peers = {
    QuestDB: await measureDatabase(startQuestDb(variant), variant),
    InfluxDB: await measureDatabase(startInfluxDb(variant), variant),
  };
  /** One row for each peer. `goal` applies to the row of `goalPeer`. */
  const reportPeers = (work, unit, value, getPeerValue, goalPeer?, goal?) => {
    for (const [name, peer] of Object.entries(peers))
      report({
        work: `${work} (${variantName})`,
        unit,
        ours: value,
        baseline: getPeerValue(peer),
        against: name,
        ...(name === goalPeer && goal),
      });
  };
  const reportQuery = (work, name, peerName, goal?) => {
    for (const peer of Object.values(peers)) assertSameResult(datagate[name], peer[peerName], work);
    reportPeers(work, 'ms', datagate[name].ms, (peer) => peer[peerName].ms, 'QuestDB', goal);
  };
  const fasterPeer = peers.QuestDB.rowsPerSecond > peers.InfluxDB.rowsPerSecond ? 'QuestDB' : 'InfluxDB';
  const ingest = `Ingest ${formatCount(ROW_COUNT)} rows, until all can be queried`;
  reportPeers(ingest, 'rows/s', datagate.rowsPerSecond, (peer) => peer.rowsPerSecond, fasterPeer, {
    atLeast: 2,
  });
  reportQuery('Daily aggregate of all rows by date_trunc', 'days', 'days', { atMost: 1 });
  reportQuery('Daily aggregate of all rows by time_bucket', 'daysByTimeBucket', 'days', { atMost: 1 });
  reportQuery("Hourly average of one sensor's day", 'sensorDay', 'sensorDay', { atMost: 0.6 });
  reportQuery('Latest value of each sensor', 'latest', 'latest');
  reportPeers('Disk', 'bytes/row', datagate.bytesPerRow, (peer) => peer.bytesPerRow, 'InfluxDB', {
    atMost: 1.25,
  });
  reportPeers('Memory after the queries, with Node-RED', 'MB', datagate.megabytes, (peer) => peer.megabytes);
  report({
    work: `Event-loop delay during ingest, p99 (${variantName})`,
    unit: 'ms',
    ours: datagate.loopDelayMs,
    atMost: 50,
  });
}

async function measureSingleEventDisk(report) {
  const rowCount = scaleRows(200_000);
  const measureDisk = async (starting, batchSize) => {
    const database = await starting;
    const bodies = createBodies(database, VARIANTS.regular, rowCount, batchSize);
    await timeIngest(database, bodies, rowCount, batchSize === 1 ? database.writeEvent : database.writeBatch);
    return (await database.stop()) / rowCount;
  };
  report({
    work: `Disk for ${formatCount(rowCount)} events sent one at a time`,
    unit: 'bytes/row',
    ours: await measureDisk(startDatagate(VARIANTS.regular), 1),
    // The size of InfluxDB's compacted data does not depend on how the rows arrived.
    baseline: await measureDisk(startInfluxDb(VARIANTS.regular), BATCH_SIZE),
    against: 'InfluxDB',
    atMost: 1.25,
  });
}

async function measureQueryInterference(report) {
  const variant = VARIANTS.regular;
  await withDatabase(startDatagate(variant), async (database) => {
    const rowCount = scaleRows(1_000_000);
    await timeIngest(database, createBodies(database, variant, rowCount), rowCount);
    const events = generateBatches(variant, database.formatLine, 1);
    let run = 0;
    const timeDays = () => measureSeconds(() => QUERIES.days(database, run++));
    const timeDaysAfterAppend = () => database.writeEvent(events.next().value).then(timeDays);
    const reportRatio = (work, time, baseline) =>
      report({
        work,
        unit: 'ms',
        ours: 1000 * time,
        baseline: 1000 * baseline,
        against: 'the query alone',
        atMost: 1.3,
      });
    const [alone, afterAppend] = await measureMedians(2 * QUERY_RUNS + 1, [timeDays, timeDaysAfterAppend]);
    reportRatio(`Daily aggregate of ${formatCount(rowCount)} rows just after an append`, afterAppend, alone);

    // One single event expires before each query. The batches are newer, and do not expire.
    await database.api.call('POST', '/streams/air/truncate');
    const eventTimes: number[] = [];
    for (let index = 0; index < QUERY_RUNS; index++) {
      await database.writeEvent(events.next().value);
      eventTimes.push(Date.now());
      await sleep(500);
    }
    await sleep(2000);
    await timeIngest(database, createBodies(database, variant, rowCount), rowCount + QUERY_RUNS);
    const [beforeExpiry] = await measureMedians(QUERY_RUNS, [timeDays]);
    const ttl = Math.ceil((Date.now() - eventTimes[0]) / 1000) + 1;
    await database.api.call('PUT', '/streams/air/properties', { json: { ttl } });
    const timeDaysAfterExpiry = () =>
      sleep(Math.max(0, eventTimes.shift()! + 1000 * ttl - Date.now())).then(timeDays);
    const [whileExpiring] = await measureMedians(QUERY_RUNS, [timeDaysAfterExpiry]);
    assert.equal(await database.countRows(), rowCount);
    reportRatio('The same while the TTL expires events', whileExpiring, beforeExpiry);
  });
}

async function measureColumnScaling(report) {
  const batchSize = 500;
  const rowCount = scaleRows(20_000, batchSize);
  const timeColumns = (columnCount) => {
    const variant = createWideVariant(columnCount);
    return withDatabase(startDatagate(variant), (database) =>
      timeIngest(database, createBodies(database, variant, rowCount, batchSize), rowCount),
    );
  };
  report({
    work: `Ingest ${formatCount(rowCount)} rows of 1,000 columns`,
    unit: 's',
    ours: await timeColumns(1000),
    baseline: await timeColumns(100),
    against: '100 columns',
    atMost: MAX_LINEAR_RATIO,
  });
}

async function measureRowScaling(report) {
  await withDatabase(startDatagate(VARIANTS.regular), async (database) => {
    const batches = generateBatches(VARIANTS.regular, database.formatLine);
    const ingestSeconds: number[] = [];
    const queryMs: number[] = [];
    // The clock stops while each tenth is generated, because all of it would not fit in memory.
    for (let part = 1; part <= 10; part++) {
      const bodies = Array.from({ length: ROW_COUNT / BATCH_SIZE }, () => batches.next().value);
      ingestSeconds.push(await timeIngest(database, bodies, part * ROW_COUNT));
      if (part === 1 || part === 10) queryMs.push((await timeQuery(database, QUERIES.days)).ms);
    }
    const rows = `${formatCount(10 * ROW_COUNT)} rows`;
    const goal = { against: `${formatCount(ROW_COUNT)} rows`, atMost: MAX_LINEAR_RATIO };
    const totalSeconds = ingestSeconds.reduce((sum, time) => sum + time);
    report({ work: `Ingest ${rows}`, unit: 's', ours: totalSeconds, baseline: ingestSeconds[0], ...goal });
    report({
      work: `Daily aggregate of ${rows}`,
      unit: 'ms',
      ours: queryMs[1],
      baseline: queryMs[0],
      ...goal,
    });
  });
}

async function measureLeastMemory(report) {
  const memoryMegabytes = catalogOptions.memoryMegabytes.schema.minimum;
  const result = await measureDatabase(
    startDatagate(VARIANTS.regular, { memoryMegabytes }),
    VARIANTS.regular,
  );
  report({
    work: 'The least memoryMegabytes, with which the workload ran',
    unit: 'MB',
    ours: memoryMegabytes,
    atMost: 256,
  });
  report({
    work: `Ingest with memoryMegabytes ${memoryMegabytes}`,
    unit: 'rows/s',
    ours: result.rowsPerSecond,
  });
  report({
    work: `Daily aggregate with memoryMegabytes ${memoryMegabytes}`,
    unit: 'ms',
    ours: result.days.ms,
  });
}

const PARTS = {
  ...Object.fromEntries(
    Object.keys(VARIANTS).map((name) => [name, (report) => compareWithPeers(report, name)]),
  ),
  'single events': measureSingleEventDisk,
  interference: measureQueryInterference,
  'column scaling': measureColumnScaling,
  'row scaling': measureRowScaling,
  memory: measureLeastMemory,
};

export default async function runBenchmark(report) {
  for (const [name, measurePart] of Object.entries(PARTS))
    if (new RegExp(process.env.BENCH_PARTS ?? '').test(name)) await measurePart(report);
}
