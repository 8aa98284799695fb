import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';

export const CATALOG = { id: 'catalog', type: 'stream-catalog' };

/** A catalog's REST interface. */
export function client(red, namespace = 'default') {
  const call = (method, path, options = {}) =>
    red.request(`/v3/namespaces/${namespace}${path}`, { method, ...options });
  const ok = async (pending) => {
    const response = await pending;
    if (response.status >= 300) throw new Error(`${response.status} ${response.text}`);
    return response;
  };
  const api = {
    call,
    create: (stream, json?) => ok(call('PUT', `/streams/${stream}`, { json })),
    send: (stream, body, headers?) => ok(call('POST', `/streams/${stream}`, { body, headers })),
    upload: (stream, body, type = 'text/plain') =>
      ok(call('POST', `/streams/${stream}/batch`, { body, headers: { 'content-type': type } })),
    view: (stream, view, name, schema?, settings?) =>
      ok(call('PUT', `/streams/${stream}/views/${view}`, { json: { format: { name, schema, settings } } })),
    query: (query, params?) => call('POST', '/query', { json: { query, params } }),
    rows: async (query, params?) => (await ok(api.query(query, params))).json.rows,
    /** The first column of each row. */
    values: async (query, params?) => (await api.rows(query, params)).map((row) => Object.values(row)[0]),
    /** A new stream with these events. */
    async fill(stream, events) {
      await api.create(stream);
      for (const event of events) await api.send(stream, event);
    },
  };
  return api;
}

export function writePlugin(red, name, source, manifest = {}) {
  const directory = join(red.userDir, 'datagate/formats', name);
  mkdirSync(directory, { recursive: true });
  const described = { name, description: 'For a test.', schema: 'value string', ...manifest };
  writeFileSync(join(directory, 'format.json'), JSON.stringify(described));
  writeFileSync(join(directory, 'index.js'), source);
}

export const getCatalogDirectory = (userDir) => join(userDir, 'datagate/streams/default');

/** The files under `directory` whose names end with `suffix`, in order. */
export const listFiles = (directory, suffix = '') =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name.endsWith(suffix))
    .map(({ parentPath, name }) => join(parentPath, name))
    .sort();

export const measureMegabytes = (directory, suffix = '') =>
  listFiles(directory, suffix).reduce(
    (sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0),
    0,
  ) /
  2 ** 20;

/** Runs `task` while no `fdatasync` of Node-RED returns, as on a stalled disk. */
export async function whileDiskIsStalled(red, task) {
  await red.evaluate(async ({ require }) => {
    const handle = await require('node:fs/promises').open(process.execPath);
    const prototype = Object.getPrototypeOf(handle);
    await handle.close();
    const { datasync } = prototype;
    const { promise, resolve } = Promise.withResolvers<void>();
    prototype.datasync = async function () {
      await promise;
      return datasync.call(this);
    };
    globalThis.resumeDisk = () => {
      prototype.datasync = datasync;
      resolve();
    };
  });
  try {
    return await task();
  } finally {
    await red.evaluate(() => globalThis.resumeDisk());
  }
}

/** Sets how far Node-RED's `Date.now` or `performance.now` is ahead. */
export const shiftClock = (red, clock: 'Date' | 'performance', offsetMs) =>
  red.evaluate(
    (_, [name, offset]) => {
      const target = globalThis[name];
      target.realNow ??= target.now.bind(target);
      target.now = () => target.realNow() + offset;
    },
    [clock, offsetMs],
  );

export const readFormat1Fixture = () =>
  gunzipSync(readFileSync(join(__dirname, 'fixtures/format-1.duckdb.gz')));

/** Writes the format 1 fixture with `eventCount` more events in its stream `meters`, and returns the file's path. */
export async function writeFormat1Catalog(directory, eventCount) {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const path = join(directory, 'catalog.duckdb');
  mkdirSync(directory, { recursive: true });
  writeFileSync(path, readFormat1Fixture());
  const instance = await DuckDBInstance.create(path);
  const connection = await instance.connect();
  const [[id]] = (await connection.runAndReadAll('SELECT id FROM meta.streams')).getRows();
  await connection.run(`INSERT INTO data.e${Number(id)}
    SELECT n, n // 10, 0, '{"n":"' || n // 1000 || '"}', '{"id":' || n || ',"x":"' || md5(n::VARCHAR) || '"}' AS body, NULL, strlen(body)
    FROM range(5, 5 + ${eventCount}) t(n)`);
  connection.closeSync();
  instance.closeSync();
  return path;
}

export const createPluginSource = (body) => `exports.create = () => ({ parse({ text }) { ${body} } });`;

export async function createPluginView(red, name, source, events) {
  const api = client(red);
  writePlugin(red, name, source);
  await api.fill(name, events);
  await api.view(name, 'v', name);
  return `stream_${name}_view_v`;
}
