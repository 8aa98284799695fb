import assert from 'node:assert/strict';
import { CATALOG, client } from '../../stream-view-format/support';
import { runCli } from '../../support/cli';

export default async function (red, text, check) {
  await red.deploy([CATALOG]);
  const api = client(red);
  const runCommand = async (line, ...extraArguments) => {
    const args = line.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ''));
    const { code, stdout, stderr } = await runCli(['--url', red.url, ...args, ...extraArguments]);
    assert.equal(code, 0, stderr);
    return stdout
      .trim()
      .split('\n')
      .toSpliced(1, 1)
      .map((row) => row.trim().split(/ {2,}/));
  };
  const steps = Array.from(
    text.matchAll(/^ +(?:\d\. )?((?:create|send|execute) .*?) *$(?:\n\n((?: {6}\S.*\n?)+))?/gm),
    ([, command, table]) => ({
      command,
      table: table
        ?.trim()
        .split(/\n\s*/)
        .map((row) => row.split('\t')),
    }),
  );

  await check('the sample session, in which letters in number columns are NULL', async () => {
    assert.equal(steps.length, 8);
    for (const { command, table } of steps) {
      const output = await runCommand(command);
      if (!table) continue;
      const [names, ...rows] = table;
      assert.deepEqual(output, [
        names,
        ...rows.map((row) => row.map((cell, index) => (index > 0 ? 'NULL' : cell))),
      ]);
    }
  });

  await check('the sample session prints its tables as written with on_error=text', async () => {
    for (const { command, table } of steps.slice(4)) {
      if (table) assert.deepEqual(await runCommand(command), table);
      else if (command.includes('=')) await runCommand(command.replace(/"$/, ' on_error=text"'));
      else await runCommand(command, 'on_error=text');
    }
  });

  await check('a view is queried by its own name', async () => {
    assert.deepEqual(await api.rows('select * from view2'), [
      { ticker: 'a', price: 'c' },
      { ticker: 'd', price: 'f' },
    ]);
  });

  await check('the JSON of a view and of a list of views', async () => {
    const json = { stream: 'stream1', format: { name: 'text' } };
    assert.equal((await api.call('PUT', '/streams/stream1/views/someView', { json })).status, 201);
    const view = (await api.call('GET', '/streams/stream1/views/someView')).json;
    assert.partialDeepStrictEqual(view, { id: 'someView', ...json });
    assert.partialDeepStrictEqual((await api.call('GET', '/views')).json, [view]);
  });
}
