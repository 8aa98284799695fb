// Public CSV, log and Avro files, uploaded to a real Node-RED and read back with SQL.
import { deepStrictEqual, equal, ok } from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startNodeRed } from '../support/node-red';

const NAMESPACE = '/v3/namespaces/default';

/** jc ends a tag at its first punctuation, and leaves the rest of it, with the process id, in the content. */
function toJcTagAndContent({ program, pid, message }) {
  const [, tag = null, rest = ''] = /^(\w+)(.*)/.exec(program ?? '') ?? [];
  const remainder = rest + (pid ? `[${pid}]` : '');
  return [tag, remainder ? `${remainder}: ${message}` : message];
}

export default async (cases, check) => {
  const readCaseFile = (path) => readFileSync(join(cases, 'stream-views', path));
  const readCaseJson = (path) => JSON.parse(readCaseFile(path).toString());
  const red = await startNodeRed({ flow: [{ id: 'catalog', type: 'stream-catalog' }] });
  let streamCount = 0;

  async function callApi(method, path, options = {}) {
    const response = await red.request(NAMESPACE + path, { method, ...options });
    ok(response.status < 300, response.text);
    return response;
  }

  /** The view is added after the upload, so each event has to be readable by itself. */
  async function loadFile(path, contentType, format, { everyEvent = false } = {}) {
    const stream = `s${++streamCount}`;
    await callApi('PUT', `/streams/${stream}`);
    await callApi('POST', `/streams/${stream}/batch`, {
      headers: { 'content-type': contentType },
      body: readCaseFile(path),
    });
    await callApi('PUT', `/streams/${stream}/views/v`, { json: { format } });
    const query = `SELECT * FROM ${everyEvent ? 'events.' : ''}stream_${stream}_view_v`;
    const { rows, warnings } = (await callApi('POST', '/query', { json: { query } })).json;
    if (!everyEvent) deepStrictEqual(warnings, []);
    return rows;
  }

  /** `compare` gives what was read and what jc read, for a line that jc accepts. */
  const checkLogFile = (input, format, compare) =>
    check(`jc/${input}`, async () => {
      const expected = readCaseJson(`jc/${input.replace(/\.\w+$/, '.json')}`);
      const rows = await loadFile(`jc/${input}`, 'text/plain', format, { everyEvent: true });
      equal(rows.length, expected.length);
      expected.forEach((entry, index) => {
        equal(
          rows[index]._error !== null,
          'unparsable' in entry,
          `${rows[index]._body}: ${rows[index]._error}`,
        );
        if (!entry.unparsable) deepStrictEqual(...(compare(rows[index], entry) as [unknown, unknown]));
      });
    });

  try {
    for (const file of readdirSync(join(cases, 'stream-views/csv-spectrum')).filter((name) =>
      name.endsWith('.csv'),
    )) {
      await check(`csv-spectrum/${file}`, async () => {
        const expected = readCaseJson(`csv-spectrum/${file.replace('.csv', '.json')}`);
        const schema = Object.keys(expected[0])
          .map((name) => `${name} string not null`)
          .join();
        deepStrictEqual(
          await loadFile(`csv-spectrum/${file}`, 'text/csv', { name: 'csv', schema }),
          expected,
        );
      });
    }

    const clf =
      'remote_host string, remote_login string, auth_user string, request_time string, request string, status int, content_length long, referrer string, user_agent string, method string, extra string';
    await checkLogFile('common-log-format.log', { name: 'clf', schema: clf }, (row, jc) => [
      clf.split(', ').map((column) => row[column.split(' ')[0]]),
      [
        jc.host,
        jc.ident,
        jc.authuser,
        jc.date,
        jc.request,
        jc.status,
        jc.bytes,
        jc.referer,
        jc.user_agent,
        jc.request_method,
        jc.extra,
      ],
    ]);

    const syslog =
      'priority int, version int, timestamp string, logsource string, program string, pid int, msg_id string, structured_data json, message string';
    await checkLogFile('syslog-3164.out', { name: 'syslog', schema: syslog }, (row, jc) => [
      [row.priority, row.timestamp, row.logsource, ...toJcTagAndContent(row)],
      [jc.priority, jc.date, jc.hostname, jc.tag, jc.content],
    ]);
    await checkLogFile('syslog-5424.out', { name: 'syslog', schema: syslog }, (row, jc) => [
      syslog.split(', ').map((column) => row[column.split(' ')[0]]),
      [
        jc.priority,
        jc.version,
        jc.timestamp,
        jc.hostname,
        jc.appname,
        jc.proc_id,
        jc.msg_id,
        jc.structured_data &&
          Object.fromEntries(jc.structured_data.map(({ identity, parameters }) => [identity, parameters])),
        jc.message,
      ],
    ]);

    for (const file of ['weather.avro', 'weather-deflate.avro']) {
      await check(`avro/${file}`, async () => {
        const expected = readCaseFile('avro/weather.json')
          .toString()
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line));
        deepStrictEqual(
          await loadFile(`avro/${file}`, 'avro/binary', {
            name: 'avro',
            schema: 'station string, time long, temp int',
          }),
          expected,
        );
      });
    }
  } finally {
    await red.stop();
  }
};
