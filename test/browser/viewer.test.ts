import { readFileSync } from 'node:fs';
import { hashSync } from 'bcryptjs';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createCityReadings, TUPLES, createViewNode } from '../http-tuple-view/helpers';
import { launchBrowser, openEditor, openPage, saveScreenshot } from '../support/browser';
import { request, startNodeRed } from '../support/node-red';

const VIEWER = '/streamsx.inet.resources/';
const LINK = `${VIEWER}#view=${encodeURIComponent(TUPLES)}`;

let browser, red, page, errors;
beforeAll(async () => ([browser, red] = await Promise.all([launchBrowser(), startNodeRed()])));
afterAll(() => Promise.all([browser.close(), red.stop()]));
afterEach(() => page.context().close());

async function visit(url, options?) {
  ({ page, errors } = await openPage(browser, options));
  await page.goto(url);
}

async function deployAndOpen(options, payload, pageOptions?) {
  await red.deploy([createViewNode(options)]);
  await red.send('view', { payload });
  await visit(red.url + LINK, pageOptions);
}

/** The table's cells, without the time of arrival. */
const getRows = () =>
  page
    .locator('tbody tr:visible')
    .evaluateAll((rows) => rows.map((row) => [...row.cells].slice(1).map((cell) => cell.textContent)));
const getState = () => page.getByRole('status').textContent();

const getFigures = () => page.locator('dd').allTextContents();

test('lists every view, and opens one', async () => {
  const ports = [{ name: 'in' }, { name: 'out', partitionBy: 'k' }];
  await red.deploy([
    createViewNode(),
    { ...createViewNode({ name: 'Línea 2', context: 'plant', ports }), id: 'line' },
  ]);
  await red.send('line', { inputPort: 1, payload: { k: 'a' } });
  await visit(red.url + VIEWER.slice(0, -1));
  const listNames = () => page.locator('nav strong').allTextContents();
  await expect.poll(listNames).toEqual(['Línea 2 · in', 'Línea 2 · out', 'view']);
  await page.getByRole('link', { name: /out.*1 tuple · 1 partition/ }).click();
  await expect.poll(getRows).toEqual([['a']]);
  expect(errors).toEqual([]);
});

test('follows the window, pauses, and carries on after a deploy', async () => {
  await deployAndOpen({ window: 'sliding, count(2)' }, { n: 1 });
  await expect.poll(getRows).toEqual([['1']]);
  await red.send('view', { payload: [{ n: 2 }, { n: 3 }] });
  await expect.poll(getRows).toEqual([['3'], ['2']]);

  await page.getByRole('button', { name: 'Pause' }).click();
  await red.send('view', { payload: { n: 4 } });
  await page.waitForResponse('**/ports/info');
  expect([await getState(), await getRows()]).toEqual(['Paused', [['3'], ['2']]]);
  await page.getByRole('button', { name: 'Resume' }).click();
  await expect.poll(getRows).toEqual([['4'], ['3']]);

  await red.deploy([createViewNode({ window: 'sliding, count(2)' })]);
  await red.send('view', { payload: { n: 5 } });
  await expect.poll(getRows).toEqual([['5']]);
  expect(await getState()).toBe('Live');
});

test('gives its connection back while hidden, and keeps the trail of a one-tuple window', async () => {
  await deployAndOpen({ window: 'sliding, count(1)' }, { n: 1 });
  await expect.poll(getRows).toEqual([['1']]);
  const setHidden = (hidden) =>
    page.evaluate((value) => {
      Object.defineProperty(document, 'hidden', { value, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'));
    }, hidden);
  await Promise.all([
    page.waitForEvent('requestfailed', (sent) => sent.url().includes('/events')),
    setHidden(true),
  ]);
  await red.send('view', { payload: { n: 2 } });
  await setHidden(false);
  await expect.poll(getRows).toEqual([['2']]);
  await page.getByRole('img', { name: 'Chart of n, 2 points' }).waitFor();
});

test('shows markup as text, wherever it stands', async () => {
  const markup = '<img src=x onerror=alert(1)>';
  await deployAndOpen({ partitionKey: 'id' }, { id: markup, [markup]: 1, o: { markup }, lat: 1, lon: 2 });
  await expect.poll(getRows).toEqual([[markup, '1', JSON.stringify({ markup }), '1', '2']]);
  expect(await page.locator('.legend a span').textContent()).toBe(markup);
  expect(await page.locator('main img').count()).toBe(0);
  expect(errors).toEqual([]);
});

test('keeps every digit, also when it sorts', async () => {
  const digits = ['9007199254740993', '9007199254740992', '18446744073709551615'];
  await deployAndOpen(
    { schema: 'n uint64, d decimal' },
    digits.map((n) => ({ n, d: '0.10' })),
  );
  await page.getByRole('button', { name: 'n', exact: true }).click();
  await expect.poll(getRows).toEqual([1, 0, 2].map((index) => [digits[index], '0.10']));
  await expect.poll(getFigures).toEqual(['3', digits[1], '≈ 6154919490739677866.67', digits[2]]);
});

test.each([false, true])('filters by partition, with named queries %s', async (namedPartitionQuery) => {
  const tuples = ['a1', 'a2', 'b1'].map(([k, n]) => ({ k, n: Number(n) }));
  await deployAndOpen({ partitionKey: 'k,n', schema: 'k string, n int', namedPartitionQuery }, tuples);
  const enterFilter = async (key, value) => {
    await page.getByLabel(key, { exact: true }).fill(value);
    await page.keyboard.press('Enter');
  };
  await enterFilter('k', 'a');
  await expect.poll(async () => (await getRows()).map(String).sort().join(' ')).toBe('a,1 a,2');
  await enterFilter('n', 'two');
  await page.getByText('"two" does not fit type int').waitFor();
  await enterFilter('n', '2');
  await page.reload();
  await expect.poll(getRows).toEqual([['a', '2']]);
  await page.getByRole('link', { name: 'Show all' }).click();
  await expect.poll(getRows).toHaveLength(3);
});

test('asks for a partition under forceEmpty, in Spanish', async () => {
  await deployAndOpen({ partitionKey: 'k', forceEmpty: true }, { k: 'a' }, { locale: 'es-ES' });
  await page.getByText('una partición cada vez').waitFor();
  await page.goto(`${red.url}${LINK}&partition=a`);
  await expect.poll(getRows).toEqual([['a']]);
});

test('charts and places NGSI entities as brokers send them', async () => {
  const createEntity = (id, no2, location) => ({ id, no2: { type: 'Property', value: no2 }, location });
  await deployAndOpen({ partitionKey: 'id' }, [
    createEntity('north', 31, { type: 'GeoProperty', value: { type: 'Point', coordinates: [-3.7, 40.5] } }),
    createEntity('south', 42, { type: 'geo:point', value: '40.3, -3.7' }),
  ]);
  await expect.poll(() => page.locator('.legend b').allTextContents()).toEqual(['31', '42']);
  const [north, south] = await page
    .locator('.halo')
    .evaluateAll((markers) => markers.map((dot) => dot.cy.baseVal.value));
  expect(north).toBeLessThan(south);
  await page.locator('.halo').last().click({ force: true });
  await expect.poll(async () => (await getRows()).map(([id]) => id)).toEqual(['south']);
});

test('follows only the newest tuples of a large window, and says so', async () => {
  await deployAndOpen(
    { window: 'sliding, count(50000)' },
    Array.from({ length: 50_000 }, (_, n) => ({ n })),
  );
  await page.getByText('200 of 50,000').waitFor();
  await page.getByText('the newest 2,000 tuples').waitFor();
  expect(await getFigures()).toEqual(['50,000', '0', '24999.5', '49999']);
  await expect.poll(async () => (await getRows())[0]).toEqual(['49999']);
});

test('shows the mean with all its digits, over the selected partitions, as the window changes', async () => {
  const tuples = [1, 2, 3, 4, 5, 6].map((n) => ({ k: n < 6 ? 'a' : 'b', pressure: 101_320 + n }));
  await deployAndOpen({ partitionKey: 'k' }, tuples);
  await expect.poll(getFigures).toEqual(['6', '2', '101321', '101323.5', '101326']);
  await page.goto(`${red.url}${LINK}&partition=a`);
  await expect.poll(getFigures).toEqual(['5', '1', '101321', '101323', '101325']);
  await red.send('view', { payload: { k: 'a', pressure: 101_300 } });
  await expect.poll(getFigures).toEqual(['6', '1', '101300', '≈ 101319.17', '101325']);
});

test('charts every reading that shares a timestamp', async () => {
  const tuples = [0, 0, 0, 1, 1].map((minute, v) => ({ time: `2026-03-09T09:0${minute}:00Z`, v }));
  await deployAndOpen({}, tuples);
  await page.getByRole('img', { name: 'Chart of v, 5 points' }).waitFor();
  expect(await page.locator('.legend b').textContent()).toBe('4');
});

test('gives partitions different colors after others have been evicted', async () => {
  await deployAndOpen(
    { window: 'sliding, count(5), partitionCount(3)', partitionKey: 'k' },
    { k: 'a', v: 1 },
  );
  const getNames = () => page.locator('.legend a span').allTextContents();
  for (const k of 'bcdef') {
    await red.send('view', { payload: { k, v: 1 } });
    await expect.poll(getNames).toContain(k);
  }
  const colors = await page
    .locator('.legend .dot')
    .evaluateAll((dots) => dots.map((dot) => getComputedStyle(dot).backgroundColor));
  expect([await getNames(), new Set(colors).size]).toEqual([['d', 'e', 'f'], 3]);
});

test("opens from a bookmark of the original's table page", async () => {
  await deployAndOpen({}, { n: 1 });
  await page.goto(`${red.url}${VIEWER}dojo/autotable.html?json=${TUPLES}&raw=false`);
  await expect.poll(getRows).toEqual([['1']]);
});

test('asks for a token, and downloads with it', async () => {
  await deployAndOpen({ access: 'token', credentials: { readToken: 'sesame' } }, { n: 1 });
  await page.getByLabel('Token').fill('wrong');
  await page.keyboard.press('Enter');
  await page.getByText('That was not accepted.').waitFor();
  await saveScreenshot(page, 'viewer-sign-in');
  await page.getByLabel('Token').fill('sesame');
  await page.keyboard.press('Enter');
  await expect.poll(getRows).toEqual([['1']]);
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('CSV').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toBe('n\r\n1\r\n');
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('Token').waitFor();
});

async function expectSignOutToEndAccess(baseUrl) {
  const headers = await page.evaluate(() =>
    JSON.parse(sessionStorage.getItem('datagate-viewer-credential')!),
  );
  expect((await request(baseUrl + TUPLES, { headers })).status).toBe(200);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('Token').waitFor();
  expect((await request(baseUrl + TUPLES, { headers })).status).toBe(401);
  const secondTab = await page.context().newPage();
  await secondTab.goto(baseUrl + LINK);
  await secondTab.getByLabel('Token').waitFor();
}

describe('below a path prefix, with adminAuth', () => {
  const login = { username: 'ada', password: 'secret' };
  let guarded;
  beforeAll(async () => {
    const users = [{ username: 'ada', password: hashSync('secret', 4), permissions: 'read' }];
    const settings = {
      httpAdminRoot: '/city/',
      httpNodeRoot: '/city/',
      adminAuth: { type: 'credentials', users },
    };
    guarded = await startNodeRed({ settings, flow: [createViewNode()] });
    await guarded.send('view', { payload: { n: 1 } });
  });
  afterAll(() => guarded.stop());

  test("takes Node-RED's user name and password", async () => {
    await visit(`${guarded.url}/city${LINK}`);
    await page.getByLabel('User name').fill(login.username);
    await page.getByLabel('Password').fill(login.password);
    await page.keyboard.press('Enter');
    await expect.poll(getRows).toEqual([['1']]);
    await expectSignOutToEndAccess(`${guarded.url}/city`);
  });

  test('lets in someone who is logged in to the editor', async () => {
    ({ page } = await openEditor(browser, guarded, { path: '/city/', login }));
    await page.goto(`${guarded.url}/city${LINK}`);
    await expect.poll(getRows).toEqual([['1']]);
    await expectSignOutToEndAccess(`${guarded.url}/city`);
  });
});

test("signs out of an editor login whose root differs from the viewer's", async () => {
  const users = [{ username: 'ada', password: hashSync('secret', 4), permissions: 'read' }];
  const settings = {
    httpAdminRoot: '/my-admin',
    httpNodeRoot: '/data/v1',
    adminAuth: { type: 'credentials', users },
  };
  const guarded = await startNodeRed({ settings, flow: [createViewNode()] });
  onTestFinished(() => guarded.stop());
  await guarded.send('view', { payload: { n: 1 } });
  const login = { username: 'ada', password: 'secret' };
  ({ page } = await openEditor(browser, guarded, { path: '/my-admin/', login }));
  await page.goto(`${guarded.url}/data/v1${LINK}`);
  await expect.poll(getRows).toEqual([['1']]);
  await expectSignOutToEndAccess(`${guarded.url}/data/v1`);
});

test.each([
  ['desktop', 'light', 1400, 900],
  ['desktop', 'dark', 1400, 900],
  ['phone', 'light', 375, 1300],
  ['phone', 'dark', 375, 1300],
])('fits a %s in %s mode, and asks no other server for anything', async (size, theme, width, height) => {
  await deployAndOpen({ partitionKey: 'station' }, createCityReadings(60), { theme, width, height });
  await page.getByRole('img', { name: 'Chart of no2, 60 points' }).waitFor();
  expect(await page.locator('.marker').count()).toBe(6);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
  const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(Number(/\d+/.exec(background)![0]) < 128).toBe(theme === 'dark');
  const fetched = await page.evaluate(() => performance.getEntriesByType('resource').map(({ name }) => name));
  expect(fetched.filter((url) => !url.startsWith(red.url))).toEqual([]);
  expect(errors).toEqual([]);
  await saveScreenshot(page, `viewer-${size}-${theme}`);
});
