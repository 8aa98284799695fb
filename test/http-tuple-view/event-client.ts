import { once } from 'node:events';
import { get } from 'node:http';
import { createInterface } from 'node:readline';

export const EVENTS = '/view/ports/input/0/events';

/** Resolves to the unread response of `/events`. */
export async function connectToEvents(red, search = '') {
  const [response] = await once(get(red.url + EVENTS + search, { agent: false }), 'response');
  return response.on('error', () => undefined);
}

/** A client that maintains its own copy of the window, as the manual describes. */
export async function followEvents(red, search?) {
  const response = await connectToEvents(red, search);
  const partitions = new Map();
  const client = { response, eventNames: [] as string[], getTuples: () => [...partitions.values()].flat() };
  createInterface({ input: response })
    .on('error', () => undefined)
    .on('line', (line) => {
      if (line.startsWith('event: ')) client.eventNames.push(line.slice(7));
      if (!line.startsWith('data: ')) return;
      for (const { partition, removed, drop, tuples } of JSON.parse(line.slice(6))) {
        const id = JSON.stringify(partition);
        if (removed) partitions.delete(id);
        else partitions.set(id, [...(partitions.get(id) ?? []).slice(drop), ...tuples]);
      }
    });
  return client;
}
