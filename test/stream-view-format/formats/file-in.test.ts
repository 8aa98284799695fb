import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { loadFlow } from '../../support/node-test-helper';

const MODES = { string: 'utf8', buffer: '', lines: 'lines', chunks: 'stream' };
const SCHEMA = 'id int, note string, level double';
const RECORDS = Array.from({ length: 150 }, (_, id) => ({
  id,
  note: `note, ${id}\n`.padEnd(1000, 'x'),
  level: id + 0.5,
}));
const FORMATS = {
  csv: { format: 'csv', schema: SCHEMA },
  json: { format: 'json', schema: SCHEMA },
  text: {},
};

let red;
beforeAll(async () => {
  const flow = Object.entries(FORMATS).flatMap(([id, options]) => [
    {
      id,
      type: 'stream-view-format',
      operation: id === 'csv' ? 'append' : 'parse',
      stream: id,
      ...options,
      wires: [['records']],
    },
    ...Object.entries(MODES).map(([mode, format]) => ({
      id: `${mode}-${id}`,
      type: 'file in',
      filename: 'filename',
      filenameType: 'msg',
      sendError: false,
      format,
      wires: [[id]],
    })),
  ]);
  const complete = { id: 'complete', type: 'complete', scope: Object.keys(FORMATS), wires: [['completed']] };
  red = await loadFlow({ flow: [...flow, complete], coreNodes: ['file'] });
});
afterAll(() => red.stop());

/** Resolves to the node's records and errors once it has handled the file's last message. */
async function loadFile(nodeId, name, content) {
  const filename = join(red.userDir, name);
  writeFileSync(filename, content);
  await red.send(nodeId, { filename });
  const listHandled = () => [...red.received('completed'), ...red.caught];
  const isFileHandled = (messages) =>
    messages.some(
      ({ parts }) => !parts || (parts.count !== undefined && messages.length === parts.index + 1),
    );
  await expect.poll(() => isFileHandled(listHandled())).toBe(true);
  red.received('completed').length = 0;
  return {
    records: red
      .received('records')
      .splice(0)
      .map(({ payload }) => payload),
    errors: red.caught.splice(0).map(({ error }) => error.message),
  };
}

describe.each(Object.keys(MODES))('file in with the output %s', (mode) => {
  it.each(['\n', '\r\n'])('loads a CSV file over 64 KB with the line end %j', async (lineEnd) => {
    const rows = RECORDS.map(({ id, note, level }) => `${String(level).replace('.', ',')};"${note}";${id}`);
    const lines = ['\ufeffLevels', 'level;note;id', ...rows, 'Total;;11175', ''];
    expect(await loadFile(`${mode}-csv`, 'levels.txt', lines.join(lineEnd))).toEqual({
      records: RECORDS,
      errors: [expect.stringContaining('totals')],
    });
  });

  it('loads an indented JSON array', async () => {
    const records = RECORDS.slice(0, 70);
    expect(await loadFile(`${mode}-json`, 'levels.json', JSON.stringify(records, null, 1))).toEqual({
      records,
      errors: [],
    });
  });

  it('loads a log whose size is a multiple of the chunk size, without a final line end', async () => {
    const lines = Array.from({ length: 131 }, (_, index) =>
      `line ${index}`.padEnd(index < 130 ? 999 : 1072, '.'),
    );
    expect(await loadFile(`${mode}-text`, 'a.log', lines.join('\n'))).toEqual({
      records: lines.map((body) => ({ body })),
      errors: [],
    });
  });

  it("splits by the file's extension if the format does not decide", async () => {
    expect((await loadFile(`${mode}-text`, 'a.json', '[1,\n2]')).records).toEqual([
      { body: '1' },
      { body: '2' },
    ]);
  });

  it('rejects a compressed file', async () => {
    const { records, errors } = await loadFile(`${mode}-csv`, 'levels.csv.gz', gzipSync('id,note\n1,a'));
    expect(records).toEqual([]);
    expect(errors[0]).toContain('compressed with gzip');
  });
});

it('reports text that file in decoded with the wrong encoding', async () => {
  const { errors } = await loadFile('string-text', 'a.log', Buffer.from('Málaga', 'latin1'));
  expect(errors).toEqual([expect.stringContaining('U+FFFD')]);
});

it('fails the chunks after a missing one', async () => {
  const createChunk = (index, text) => ({
    filename: 'a.log',
    payload: Buffer.from(text),
    parts: { id: 'gap', type: 'buffer', ch: '', index, ...(index === 2 && { count: 3 }) },
  });
  await red.send('text', createChunk(0, 'first ha'), createChunk(2, 'lf\n'));
  await expect
    .poll(() => red.caught)
    .toMatchObject([{ error: { message: expect.stringContaining('Expected chunk 1') } }]);
  expect(red.received('records')).toEqual([]);
});

it('handles lines of interleaved files whose last lines were filtered out', async () => {
  const createLine = (filename, index, payload) => ({
    filename,
    payload,
    parts: { id: 'same', type: 'string', ch: '\n', index },
  });
  await red.send(
    'csv',
    createLine('a', 0, 'id,level,note'),
    createLine('b', 0, 'level,id,note'),
    createLine('a', 1, '1,2,a'),
    createLine('b', 1, '3,4,b'),
  );
  await expect
    .poll(() => red.received('records'))
    .toMatchObject([
      { filename: 'a', parts: { index: 1 }, payload: { id: 1, level: 2 } },
      { filename: 'b', parts: { index: 1 }, payload: { id: 4, level: 3 } },
    ]);
});
