import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startApi } from '../../http-source/api';
import { waitUntil } from '../../stored-data/responses';
import { runCli } from '../../support/cli';

const TYPED_VALUES = {
  c_map: { a: 'b' },
  c_array: [1],
  c_string: 'text',
  c_boolean: true,
  c_tinyint: 127,
  c_smallint: 32_767,
  c_int: 7,
  c_bigint: '9007199254740993',
  c_float: 1.5,
  c_double: 2.5,
  c_bytes: 'AQI=',
  c_date: '2025-03-03',
  c_decimal: '1.000000000000000001',
  c_timestamp: '2025-03-03T10:00:00',
};

function createTypedRow(values) {
  return {
    ...values,
    c_row: Object.fromEntries(Object.entries(values).map(([name, value]) => [name.toUpperCase(), value])),
  };
}

export default async function (red, text, check) {
  const findBlocks = (start) =>
    Array.from(text.matchAll(new RegExp(String.raw`^${start}.*?^[}\]]`, 'gms')), ([block]: any) => block);
  const [statusDocument, , storeDocument] = findBlocks(String.raw`\{`);
  const books = JSON.parse(findBlocks(String.raw`\[$`)[0]).map((book) => ({
    ...book,
    price: String(book.price),
  }));
  const [jsonFieldJob, pagingJob] = findBlocks('source').slice(1);
  const api = await startApi(({ path, query }) => {
    if (path === '/example/http') return createTypedRow(TYPED_VALUES);
    if (path === '/status') return statusDocument;
    return path === '/mock/queryData' ? { data: [{ name: `page ${query.page}`, age: 30 }] } : storeDocument;
  });

  /** Converts a job, points it at the local API, and resolves to the rows of one run. */
  async function runJob(job) {
    const path = join(red.userDir, 'job.conf');
    writeFileSync(path, job.replace(/http:\/\/[\w:]+/, api.url));
    const { code, stdout, stderr } = await runCli(['convert', path]);
    assert.equal(code, 0, stderr);
    // Without its debug nodes, the flow's wires lead to probes.
    const flow = JSON.parse(stdout).filter(({ type }) => type !== 'debug');
    const [rows, ends] = flow
      .find(({ type }) => type === 'http-source')
      .wires.map(([id]) => red.received(id));
    await red.deploy(flow);
    await waitUntil('the run has ended', () => ends.length > 0);
    assert.equal(ends.splice(0)[0].payload.complete, true);
    return rows.splice(0).map(({ payload }) => payload);
  }

  try {
    await check('the job with every type', async () => {
      const job = /^env \{.*?^sink \{.*?^\}/ms.exec(text)![0];
      assert.deepEqual(await runJob(job), [
        createTypedRow({ ...TYPED_VALUES, c_bytes: Buffer.from([1, 2]) }),
      ]);
    });
    await check('the formats json and text', async () => {
      const createJob = (options) => `source { Http { url = "http://api/status"\n${options}\n} }`;
      assert.deepEqual(await runJob(createJob(`format = json\n${findBlocks('schema')[0]}`)), [
        JSON.parse(statusDocument),
      ]);
      assert.deepEqual(await runJob(createJob('format = text')), [{ content: statusDocument }]);
    });
    await check('content_field', async () =>
      assert.deepEqual(await runJob(findBlocks(String.raw`Http \{`)[0]), books),
    );
    await check('json_field', async () => assert.deepEqual(await runJob(jsonFieldJob), books));
    await check('pageing', async () => {
      assert.deepEqual(
        await runJob(pagingJob),
        Array.from({ length: 20 }, (_, index) => ({ name: `page ${index + 1}`, age: '30' })),
      );
    });
  } finally {
    await api.close();
  }
}
