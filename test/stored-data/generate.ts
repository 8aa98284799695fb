/**
 * Writes a fixture with a released version, then records that version's own results for it as the expected values.
 * Usage: tsx test/stored-data/generate.ts BUILT_CHECKOUT_OF_THE_RELEASE
 */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { packArchive, unpackArchive } from './archive';
import { createSourceFlow, runSources, startApi } from './checkpoints';
import { waitUntil } from './responses';
import { createStoreFlow, readRemovedProperty, readStores, restoreBackup, writeStores } from './stores';
import * as streams from './streams';

const checkout = resolve(process.argv[2]);
const { startNodeRed } = require(join(checkout, 'test/support/node-red.ts'));
const { datagate } = require(join(checkout, 'test/support/cli.ts'));
const { childrenOf, isRunning } = require(join(checkout, 'test/support/resources.ts'));
const fixturePath = join(__dirname, 'fixtures', require(join(checkout, 'package.json')).version);

async function runCli(red, args) {
  const { code, stderr } = await datagate(['--url', red.url, ...args]);
  if (code !== 0) throw new Error(stderr);
}

async function writeFixture(userDir) {
  const api = await startApi(true);
  mkdirSync(join(userDir, 'backups'));
  let red = await startNodeRed({
    userDir,
    flow: [...createStoreFlow(true), ...createSourceFlow(api), ...streams.createCatalogFlow(userDir)],
  });
  await writeStores(red, runCli);
  await runSources(red, api);
  await streams.writePublishedEvents(red);
  await red.deploy([...createStoreFlow(), ...streams.createCatalogFlow(userDir, 3600)]);
  await readStoresAndCatalog(red);
  await streams.writeUnpublishedEvents(red);
  await red.stop();
  api.close();

  red = await startNodeRed({ userDir, flow: [streams.KILLED_CATALOG] });
  await streams.writeKilledCatalog(red);
  const engineIds = childrenOf(red);
  for (const id of [red.process.pid, ...engineIds]) process.kill(id, 'SIGKILL');
  await waitUntil('the engine has ended', () => !engineIds.some(isRunning));
  packArchive(`${fixturePath}.json.br`, userDir, ['datagate', 'lake', 'backups']);
}

/** Waits for the redeployed nodes to be ready. */
async function readStoresAndCatalog(red) {
  await red.request('/api/kps/readings');
  await streams.readCatalog(red, 'default');
}

async function recordExpectedValues(userDir) {
  unpackArchive(`${fixturePath}.json.br`, userDir);
  const api = await startApi(false);
  const flow = [
    ...createStoreFlow(),
    ...createSourceFlow(api),
    ...streams.createCatalogFlow(userDir),
    streams.KILLED_CATALOG,
  ];
  const red = await startNodeRed({ userDir, flow });
  const expected = {
    stores: await readStores(red),
    backup: await restoreBackup(red, runCli),
    checkpoints: await runSources(red, api),
    default: await streams.readCatalog(red, 'default'),
    killed: await streams.readCatalog(red, 'killed'),
    lake: await streams.continuePublishing(red),
    removedProperty: await readRemovedProperty(red),
  };
  writeFileSync(`${fixturePath}.expected.json`, `${JSON.stringify(expected, null, 1)}\n`);
  await red.stop();
  api.close();
}

async function generateFixture() {
  for (const step of [writeFixture, recordExpectedValues]) {
    const userDir = mkdtempSync(join(tmpdir(), 'datagate-'));
    await step(userDir);
    rmSync(userDir, { recursive: true });
  }
}

void generateFixture();
