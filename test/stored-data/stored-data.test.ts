/** Opens a user directory that a release wrote. The expected values are that release's own; see generate.ts. */
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { runCli } from '../support/cli';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { unpackArchive } from './archive';
import { createSourceFlow, runSources, startApi } from './checkpoints';
import { createStoreFlow, readRemovedProperty, readStores, restoreBackup } from './stores';
import { continuePublishing, createCatalogFlow, KILLED_CATALOG, readCatalog } from './streams';

async function runCommand(red, args) {
  expect(await runCli(['--url', red.url, ...args])).toMatchObject({ code: 0 });
}

describe.each(['0.1.0'])('data written by version %s', (version) => {
  const fixturePath = join(__dirname, 'fixtures', version);
  const expected = JSON.parse(readFileSync(`${fixturePath}.expected.json`, 'utf8'));
  let red, api;

  beforeAll(async () => {
    const userDir = createTempDirectory();
    unpackArchive(`${fixturePath}.json.br`, userDir);
    api = await startApi(false);
    const flow = [
      ...createStoreFlow(),
      ...createSourceFlow(api),
      ...createCatalogFlow(userDir),
      KILLED_CATALOG,
    ];
    red = await startNodeRed({ userDir, flow });
  });

  afterAll(async () => {
    await red.stop();
    api.close();
    rmSync(red.userDir, { recursive: true, maxRetries: 5 });
  });

  it('keeps the objects, indexes and key generator of a store', async () => {
    expect(await readStores(red)).toEqual(expected.stores);
  });

  it('restores a store backup', async () => {
    expect(await restoreBackup(red, runCommand)).toEqual(expected.backup);
  });

  it('continues every source from its checkpoint', async () => {
    expect(await runSources(red, api)).toEqual(expected.checkpoints);
  });

  it.each(['default', 'killed'])(
    'keeps the streams, events and views of the catalog %s',
    async (namespace) => {
      const { definitions, contents } = await readCatalog(red, namespace);
      expect(contents).toEqual(expected[namespace].contents);
      // A response may gain properties.
      expect(definitions).toMatchObject(expected[namespace].definitions);
    },
  );

  it('continues publishing to the same lake versions, with each row once', async () => {
    expect(await continuePublishing(red)).toEqual(expected.lake);
  });

  it('returns the values of a removed property when it is added again', async () => {
    expect(await readRemovedProperty(red)).toEqual(expected.removedProperty);
  });
});
