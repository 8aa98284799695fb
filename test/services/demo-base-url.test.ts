import { expect, onTestFinished, test } from 'vitest';
import { DEMO, expectDemoToRun } from '../support/demo';
import { readExample } from '../support/examples';
import { startNodeRed } from '../support/node-red';

test('the demo runs unchanged on another port and httpNodeRoot', async () => {
  const flow = readExample(DEMO, 'http://127.0.0.1:1880');
  const red = await startNodeRed({ flow, settings: { httpNodeRoot: '/plant/data' } });
  onTestFinished(() => red.stop());
  await expectDemoToRun(`${red.url}/plant/data`);
  expect(red.caught).toEqual([]);
});
