import { afterAll, beforeAll, describe } from 'vitest';
import { startNodeRed } from '../../support/node-red';
import { StoreFixture } from '../support';
import { defineEncryptionTests } from './encryption';
import { defineMirrorTests } from './mirror';
import { defineQueryTests } from './queries';
import { defineWriteOptionTests } from './write-options';
import { defineListTests } from './lists';
import { defineMessageTests } from './messages';
import { defineModelTests } from './model';
import { defineObjectTests } from './objects';
import { defineTypeChangeTests } from './type-changes';

/** What every kind of storage must do. `database` returns its kps-database node. */
export function defineContractTests(database: () => unknown = () => undefined, readStoredText?) {
  const fixture = new StoreFixture();
  if (readStoredText) fixture.readStoredText = readStoredText;
  beforeAll(async () => {
    fixture.database = database();
    fixture.red = await startNodeRed();
  });
  afterAll(() => fixture.red?.stop());

  describe('objects', () => defineObjectTests(fixture));
  describe('lists', () => defineListTests(fixture));
  describe('messages', () => defineMessageTests(fixture));
  describe('changing a Type', () => defineTypeChangeTests(fixture));
  describe('queries', () => defineQueryTests(fixture));
  describe('write options', () => defineWriteOptionTests(fixture));
  describe('mirror', () => defineMirrorTests(fixture));
  describe('encryption', () => defineEncryptionTests(fixture));
  describe('random operations', () => defineModelTests(fixture));
}
