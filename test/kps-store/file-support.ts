import { join } from 'node:path';
import { expect } from 'vitest';
import { createRestClient, createTable } from './support';

export const getStorePath = (red, name) => join(red.userDir, 'datagate/kps', `${name}.mdb`);
export const createNotesTable = (name) => createTable(name, 'id Integer, text String');

/** Polls, because opening can take longer than a request waits. */
export function pollErrorMessage(red, alias) {
  return expect.poll(async () => (await createRestClient(red, alias).get(1)).json.error?.message, {
    timeout: 60_000,
  });
}
