import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startNodeRed } from '../support/node-red';

const FORMATS = ['received', 'keyValues'];

/** Notifications that real brokers sent, each posted to a node of each payload format. */
export default async function (directory, check) {
  const lines = readFileSync(join(directory, 'ngsi/notifications.jsonl'), 'utf8').trim().split('\n');
  const flow = FORMATS.map((id) => ({
    id,
    type: 'ngsi-listen',
    path: id,
    payloadFormat: id,
    wires: [['out']],
  }));
  const red = await startNodeRed({ flow });

  const post = async (path, { headers, body }) => {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    const response = await red.request(`/${path}`, { method: 'POST', headers, body: text });
    // The reply follows delivery, and this round trip follows the messages.
    await red.evaluate(() => undefined);
    return { reply: response, messages: red.received('out').splice(0) };
  };

  try {
    for (const [index, line] of lines.entries()) {
      const notification = JSON.parse(line);
      await check(`${index + 1} ${notification.source.split('/').pop()}`, async () => {
        for (const format of FORMATS) {
          const { reply: response, messages } = await post(format, notification);
          const rejected = notification.expect === 'reject';
          assert.equal(response.status, rejected ? 400 : 200, response.text);
          const entities = messages.map(({ payload: { id, type }, ngsi: { headers } }) => ({
            id,
            type,
            service: headers['fiware-service'],
            servicePath: headers['fiware-servicepath'],
          }));
          assert.deepEqual(entities, rejected ? [] : notification.expect);
        }
      });
    }
  } finally {
    await red.stop();
  }
}
