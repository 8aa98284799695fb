import { expect, test } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { account, COMMON_PROTECTIONS, expectAccessMatrix } from './access-matrix';

test.each(COMMON_PROTECTIONS)(
  'with %s, every route authorizes exactly the expected clients',
  expectAccessMatrix,
);

test('under httpNodeAuth, only a password that has been checked skips Express', async () => {
  const flow = [{ id: 'view', type: 'http-tuple-view', name: 'v' }];
  const red = await startNodeRed({ settings: `{ httpNodeAuth: ${account} }`, flow });
  const getDispatchPath = async (credentials, method = 'GET') => {
    const { status } = await red.request('/ports/info', {
      method,
      headers: { authorization: `Basic ${btoa(credentials)}` },
    });
    return `${status} ${await red.evaluate(() => globalThis.way)}`;
  };
  try {
    await red.evaluate(({ RED }) => {
      RED.server.on('request', (req) => (globalThis.way = 'originalUrl' in req ? 'Express' : 'direct'));
    });
    // Node-RED lets OPTIONS in with any password.
    expect(await getDispatchPath('ann:wrong', 'OPTIONS')).toBe('204 Express');
    expect(await getDispatchPath('ann:secret')).toBe('200 Express');
    await expect.poll(() => getDispatchPath('ann:secret')).toBe('200 direct');
    for (const credentials of ['ann:wrong', 'ann:', 'ann:secret ', 'bob:secret', 'secret'])
      expect(await getDispatchPath(credentials)).toBe('401 Express');
  } finally {
    await red.stop();
  }
});
