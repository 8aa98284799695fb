import { EventEmitter, once } from 'node:events';
import { Pool } from 'undici';
import { createRoom, createV2Body } from './support';

const SENDER_COUNT = 16;

/**
 * Posts distinct entities without pause while `work` runs; `work` may await `traffic()` to let some pass.
 * Resolves to the ids that each sender had acknowledged, and the status or error of every other attempt.
 */
export async function runUnderLoad(red, action, prefix = 'S') {
  const pool = new Pool(red.url, { connections: SENDER_COUNT });
  const events = new EventEmitter();
  const refused: unknown[] = [];
  let isRunning = true;

  const runSender = async (_, sender) => {
    const acknowledged: string[] = [];
    for (let n = 0; isRunning; n++) {
      const id = `${prefix}${sender}-${n}`;
      const post = {
        method: 'POST',
        path: '/contentListener',
        body: JSON.stringify(createV2Body(createRoom(id))),
      } as const;
      const outcome = await pool
        .request(post)
        .then(({ statusCode, body }) => body.dump().then(() => statusCode), String);
      if (outcome === 200 || outcome === 202) acknowledged.push(id);
      else refused.push(outcome);
      events.emit('answer');
    }
    return acknowledged;
  };
  const senders = Promise.all(Array.from({ length: SENDER_COUNT }, runSender));
  try {
    await action(async () => {
      for (let n = 0; n < 3 * SENDER_COUNT; n++) await once(events, 'answer');
    });
  } finally {
    isRunning = false;
  }
  const acknowledged = await senders;
  await pool.close();
  return { acknowledged, refused };
}
