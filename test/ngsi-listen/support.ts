export function createListenNode(options = {}) {
  return { id: 'ngsi', type: 'ngsi-listen', wires: [['out']], ...options };
}

export function createV2Body(...data) {
  return { subscriptionId: 'abc', data };
}

export function createLdBody(...data) {
  return {
    id: 'urn:ngsi-ld:Notification:1',
    type: 'Notification',
    subscriptionId: 'urn:sub',
    notifiedAt: '2026-05-01T08:00:00Z',
    data,
  };
}

export function createRoom(id = 'Room1', temperature = 21) {
  return { id, type: 'Room', temperature: { type: 'Number', value: temperature, metadata: {} } };
}

/** The messages that have left the node since the last call. The round trip comes after all of them. */
export async function drainMessages(red, probe = 'out') {
  await red.evaluate(() => undefined);
  return red.received(probe).splice(0);
}

/** Posts a notification, and resolves to the reply with the messages that it caused. */
export async function postNotification(red, json, headers = {}, path = '/contentListener') {
  const response = await red.request(path, { json, headers });
  return Object.assign(response, { messages: await drainMessages(red) });
}
