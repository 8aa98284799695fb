// Datagate, QuestDB and InfluxDB behind one interface. Each runs on loopback, and syncs a write before it responds.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, globSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { isPortOpen, Service } from '../../services/support/service';
import { CATALOG, client } from '../../stream-view-format/support';
import { createTempDirectory, startNodeRed } from '../../support/node-red';
import { findFreePort } from '../../support/ports';
import { listChildProcesses, getResidentMegabytes } from '../../support/resources';
import { formatJsonLine, formatProtocolLine, formatSchema } from './workload';

const QUESTDB_VERSION = '9.3.4';
const CACHE_DIRECTORY = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'datagate');
const DATAGATE_TABLE = 'stream_air_view_readings';

/** Uses `node:http`, because `fetch` would take a large share of the cores that the server needs. */
async function sendRequest(url, body?, contentType = 'text/plain') {
  const options = body === undefined ? {} : { method: 'POST', headers: { 'content-type': contentType } };
  const [response] = await once(request(url, options).end(body), 'response');
  const responseText = await text(response);
  if (response.statusCode >= 300) throw new Error(`${url}: ${response.statusCode} ${responseText}`);
  return responseText === '' ? undefined : JSON.parse(responseText);
}

function getDiskBytes(directory) {
  return readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .reduce((sum, entry) => sum + statSync(join(entry.parentPath, entry.name)).blocks * 512, 0);
}

/** Stops the server cleanly, and returns the size of the directory that `pattern` matches before deleting `directory`. */
async function stopService(service, directory, pattern) {
  await service.halt('SIGTERM');
  const bytes = getDiskBytes(globSync(join(directory, pattern))[0]);
  rmSync(directory, { recursive: true });
  return bytes;
}

const quoteTime = (time) => `'${new Date(time).toISOString()}'`;

export async function startDatagate(variant, catalogOptions = {}) {
  const red = await startNodeRed({ flow: [{ ...CATALOG, queryTimeoutSeconds: 600, ...catalogOptions }] });
  const api = client(red);
  await api.create('air');
  await api.view('air', 'readings', 'json', formatSchema(variant));
  const url = `${red.url}/v3/namespaces/default`;
  const { name } = variant.columns[0];
  const runQuery = async (query) =>
    (await sendRequest(`${url}/query`, JSON.stringify({ query }), 'application/json')).rows.map(
      Object.values,
    );
  const aggregateBy = (bucket) => (start) =>
    runQuery(`SELECT ${bucket}, avg(${name}), max(${name}) FROM ${DATAGATE_TABLE}
      WHERE time >= ${quoteTime(start)} GROUP BY 1 ORDER BY 1`);
  return {
    red,
    api,
    formatLine: formatJsonLine,
    writeBatch: (body) => sendRequest(`${url}/streams/air/batch`, body, 'application/x-ndjson'),
    writeEvent: (line) => sendRequest(`${url}/streams/air`, line.subarray(0, -1), 'application/json'),
    countRows: async () => (await runQuery(`SELECT count(*) FROM ${DATAGATE_TABLE}`))[0][0],
    aggregateDays: aggregateBy(`date_trunc('day', time)`),
    aggregateDaysByTimeBucket: aggregateBy(`time_bucket(INTERVAL 1 DAY, time)`),
    aggregateSensorHours: (sensor, start, end) =>
      runQuery(`SELECT date_trunc('hour', time), avg(${name}) FROM ${DATAGATE_TABLE}
        WHERE id = '${sensor}' AND time >= ${quoteTime(start)} AND time < ${quoteTime(end)} GROUP BY 1 ORDER BY 1`),
    findLatestValues: (start) =>
      runQuery(
        `SELECT id, arg_max(${name}, time) FROM ${DATAGATE_TABLE} WHERE time >= ${quoteTime(start)} GROUP BY id`,
      ),
    getResidentMegabytes: () =>
      [red.process.pid, ...listChildProcesses(red)].reduce((sum, pid) => sum + getResidentMegabytes(pid), 0),
    async stop() {
      await red.kill('SIGTERM');
      const bytes = getDiskBytes(join(red.userDir, 'datagate/streams'));
      await red.stop();
      return bytes;
    },
  };
}

function installQuestDb() {
  const jarPath = join(CACHE_DIRECTORY, `questdb-${QUESTDB_VERSION}.jar`);
  if (existsSync(jarPath)) return jarPath;
  const artifact = `-Dartifact=org.questdb:questdb:${QUESTDB_VERSION}`;
  mkdirSync(CACHE_DIRECTORY, { recursive: true });
  execFileSync('mvn', ['-B', '-q', 'dependency:copy', artifact, `-DoutputDirectory=${CACHE_DIRECTORY}`], {
    cwd: CACHE_DIRECTORY,
  });
  return jarPath;
}

export async function startQuestDb(variant) {
  const directory = createTempDirectory();
  const port = await findFreePort();
  const env = {
    ...process.env,
    QDB_TELEMETRY_ENABLED: 'false',
    QDB_CAIRO_COMMIT_MODE: 'sync',
    QDB_HTTP_NET_BIND_TO: `127.0.0.1:${port}`,
    QDB_HTTP_MIN_ENABLED: 'false',
    QDB_PG_ENABLED: 'false',
    QDB_LINE_TCP_ENABLED: 'false',
    QDB_LINE_UDP_ENABLED: 'false',
  };
  const args = ['-p', installQuestDb(), '-m', 'io.questdb/io.questdb.ServerMain', '-d', directory];
  const service = new Service(['java', args, { env, cwd: directory }], () => isPortOpen(port));
  await service.start();
  const url = `http://127.0.0.1:${port}`;
  const { name } = variant.columns[0];
  const runQuery = async (query) =>
    (await sendRequest(`${url}/exec?query=${encodeURIComponent(query)}`)).dataset;
  return {
    formatLine: formatProtocolLine,
    writeBatch: (body) => sendRequest(`${url}/write`, body),
    countRows: async () => (await runQuery('SELECT count() FROM air'))[0][0],
    aggregateDays: (start) =>
      runQuery(
        `SELECT timestamp, avg(${name}), max(${name}) FROM air WHERE timestamp >= ${quoteTime(start)} SAMPLE BY 1d`,
      ),
    aggregateSensorHours: (sensor, start, end) =>
      runQuery(`SELECT timestamp, avg(${name}) FROM air
        WHERE id = '${sensor}' AND timestamp >= ${quoteTime(start)} AND timestamp < ${quoteTime(end)} SAMPLE BY 1h`),
    findLatestValues: (start) =>
      runQuery(
        `SELECT id, ${name} FROM air WHERE timestamp >= ${quoteTime(start)} LATEST ON timestamp PARTITION BY id`,
      ),
    getResidentMegabytes: () => getResidentMegabytes(service.child.pid),
    // QuestDB's own system tables reserve 200 MB, which is not counted.
    stop: () => stopService(service, directory, 'db/air*'),
  };
}

/** Unpacks Debian's package without installing it, so that no system service starts. */
function installInfluxDb() {
  const directory = join(CACHE_DIRECTORY, 'influxdb');
  const executablePath = join(directory, 'usr/bin/influxd');
  if (existsSync(executablePath)) return executablePath;
  mkdirSync(directory, { recursive: true });
  execFileSync('sh', ['-c', 'apt-get download influxdb && dpkg -x influxdb_*.deb .'], {
    cwd: directory,
    stdio: 'pipe',
  });
  return executablePath;
}

export async function startInfluxDb(variant) {
  const directory = createTempDirectory();
  const port = await findFreePort();
  writeFileSync(
    join(directory, 'influxdb.conf'),
    // Debian's build reads `reporting-enabled`, and InfluxData's reads `reporting-disabled`.
    `reporting-enabled = false
    reporting-disabled = true
    bind-address = "127.0.0.1:${await findFreePort()}"
    [meta]
    dir = "${directory}/store/meta"
    [data]
    dir = "${directory}/store/data"
    wal-dir = "${directory}/store/wal"
    cache-snapshot-write-cold-duration = "3s"
    max-values-per-tag = 0
    query-log-enabled = false
    [monitor]
    store-enabled = false
    [http]
    bind-address = "127.0.0.1:${port}"
    log-enabled = false`,
  );
  const service = new Service([installInfluxDb(), ['-config', 'influxdb.conf'], { cwd: directory }], () =>
    isPortOpen(port),
  );
  await service.start();
  const url = `http://127.0.0.1:${port}`;
  const { name } = variant.columns[0];
  const runQuery = async (query) => {
    const [result] = (await sendRequest(`${url}/query?db=bench&q=${encodeURIComponent(query)}`, '')).results;
    if (result.error) throw new Error(result.error);
    return (result.series ?? []).flatMap(({ values }) => values);
  };
  await runQuery('CREATE DATABASE bench');
  const hasWalEntries = () =>
    globSync(`${directory}/store/wal/**/*.wal`).some(
      (path) => statSync(path, { throwIfNoEntry: false })?.size,
    );
  return {
    formatLine: formatProtocolLine,
    writeBatch: (body) => sendRequest(`${url}/write?db=bench`, body),
    countRows: async () => (await runQuery(`SELECT count(${name}) FROM air`))[0][1],
    aggregateDays: (start, end) =>
      runQuery(`SELECT mean(${name}), max(${name}) FROM air
        WHERE time >= ${quoteTime(start)} AND time < ${quoteTime(end)} GROUP BY time(1d) fill(none)`),
    aggregateSensorHours: (sensor, start, end) =>
      runQuery(`SELECT mean(${name}) FROM air
        WHERE id = '${sensor}' AND time >= ${quoteTime(start)} AND time < ${quoteTime(end)} GROUP BY time(1h) fill(none)`),
    findLatestValues: (start) =>
      runQuery(`SELECT last(${name}) FROM air WHERE time >= ${quoteTime(start)} GROUP BY id`),
    getResidentMegabytes: () => getResidentMegabytes(service.child.pid),
    async stop() {
      // The size is that of compacted data.
      while (hasWalEntries()) await sleep(250);
      return stopService(service, directory, 'store');
    },
  };
}
