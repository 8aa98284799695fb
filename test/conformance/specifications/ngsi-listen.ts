import assert from 'node:assert/strict';

export default async function (red, text, check) {
  const [, headerPattern] = /include at least (.*)/.exec(text)!;
  const headerNames = headerPattern.match(/\S+-[\w-]+/g)!;
  await red.deploy([
    { id: 'listen', type: 'ngsi-listen', headerPattern: headerNames.join('|'), wires: [['entities']] },
  ]);
  const notification = /^notification=\{.*?^\}/ms.exec(text)![0];
  const entities = Array.from(
    notification.matchAll(/entityId=(.*),\s+entityType=(.*),/g),
    ([, id, type]) => ({ id, type }),
  );
  const notify = async (headers) => {
    const response = await red.request('/contentListener', {
      headers,
      json: { subscriptionId: 's', data: entities },
    });
    assert.equal(response.status, 200, response.text);
    // The response follows delivery, and this round trip follows the messages.
    await red.evaluate(() => undefined);
    return red.received('entities').splice(0);
  };

  // The text's own result renames the service and swaps the paths, which no rule in it explains.
  await check('the example notification, with service paths paired by position', async () => {
    const headers = Object.fromEntries(
      Array.from(notification.matchAll(/^ +([a-z]+-[a-z]+)=(.*?),?$/gm), ([, name, value]) => [name, value]),
    );
    const createExpected = (id, path) => ({
      payload: { id, type: 'room' },
      ngsi: {
        headers: {
          'fiware-service': 'hotel1',
          'fiware-servicepath': path,
          'fiware-correlator': '1234567890-0000-1234567890',
          'mapped-fiware-service': 'hotel1',
          'mapped-fiware-service-path': path,
        },
      },
    });
    assert.partialDeepStrictEqual(await notify(headers), [
      createExpected('suite.12', '/other'),
      createExpected('other.9', '/suites'),
    ]);
  });

  await check('the header names in the configuration', async () => {
    const [{ ngsi }] = await notify(
      Object.fromEntries(headerNames.map((name, index) => [name, ['hotel', '/suites', 't'][index]])),
    );
    assert.partialDeepStrictEqual(ngsi.headers, {
      'fiware-service': 'hotel',
      'fiware-servicepath': '/suites',
      'x-auth-token': 't',
    });
    assert.equal(ngsi.headers['fiware-correlator'], ngsi.headers['transaction-id']);
  });
}
