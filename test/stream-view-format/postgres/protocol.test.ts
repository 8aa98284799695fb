// The server in this process, with no engine behind it: logins, limits and malformed input.
import { once } from 'node:events';
import * as fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { PostgresError } from '../../../nodes/stream-view-format/postgres/errors';
import {
  parseMessage,
  parseStartupMessage,
} from '../../../nodes/stream-view-format/postgres/frontend-messages';
import { decodeParameters } from '../../../nodes/stream-view-format/postgres/parameters';
import { PostgresServer } from '../../../nodes/stream-view-format/postgres/server';
import { SessionSettings } from '../../../nodes/stream-view-format/postgres/settings';
import { parseStatements } from '../../../nodes/stream-view-format/postgres/statements';
import { translateQuery } from '../../../nodes/stream-view-format/postgres/translate';
import { TYPES_BY_OID } from '../../../nodes/stream-view-format/postgres/types';
import { findFreePort } from '../../support/ports';
import { connectClient, encodeInt32, encodeMessage, PASSWORD, sendRawBytes } from './support';

async function startServer(timeouts = {}, executor: any = {}) {
  const settings = { namespace: 'default', password: PASSWORD, secureContext: undefined };
  const server = new PostgresServer(executor, settings, {
    loginMs: 60_000,
    idleMs: 60_000,
    writeMs: 60_000,
    ...timeouts,
  });
  const port = await findFreePort();
  await server.listen(port, '127.0.0.1');
  onTestFinished(() => server.close());
  return port;
}

/** Writes `bytes` after a login, and returns the error that ends the session. */
async function sendAfterLogin(port, bytes) {
  const client: any = await connectClient(port);
  client.connection.stream.write(bytes);
  return (await once(client, 'error'))[0];
}

describe('a login', () => {
  it('needs the password and the name of the namespace', async () => {
    const port = await startServer();
    await expect(connectClient(port, { password: 'wrong' })).rejects.toMatchObject({ code: '28P01' });
    await expect(connectClient(port, { database: 'other' })).rejects.toMatchObject({ code: '3D000' });
    await expect(connectClient(port, { user: 'anyone' })).resolves.toBeDefined();
  });

  it('cannot be skipped', async () => {
    const startup = encodeMessage('', '\0\x03\0\0user\0ana\0database\0default\0\0');
    const bytes = Buffer.concat([startup, encodeMessage('Q', 'SELECT 1\0')]);
    expect(await sendRawBytes(await startServer(), bytes)).toContain('Expected a SASL response');
  });

  it('is refused after 10 failures from its address', async () => {
    const port = await startServer();
    const failLogin = () =>
      expect(connectClient(port, { password: 'wrong' })).rejects.toMatchObject({ code: '28P01' });
    for (let count = 0; count < 9; count++) await failLogin();
    await connectClient(port);
    await failLogin();
    await expect(connectClient(port)).rejects.toMatchObject({ code: '28000' });
  });

  it('times out', async () => {
    expect(await sendRawBytes(await startServer({ loginMs: 20 }), '')).toContain('login took longer');
  });

  it('is refused beyond 64 sessions', async () => {
    const port = await startServer();
    const clients = await Promise.all(Array.from({ length: 64 }, () => connectClient(port)));
    await expect(connectClient(port)).rejects.toMatchObject({ code: '53300' });
    await clients[0].end();
    await connectClient(port);
  });
});

describe('a session', () => {
  it('ends when it is idle', async () => {
    expect(await sendAfterLogin(await startServer({ idleMs: 200 }), '')).toMatchObject({ code: '57P05' });
  });

  it('stops fetching pages for a client that does not read, and then disconnects it', async () => {
    let pageCount = 0;
    const { promise: stopped, resolve } = Promise.withResolvers<void>();
    async function* runQuery() {
      try {
        for (;;) yield { columns: [], rows: Buffer.alloc(2 ** 20), rowCount: ++pageCount };
      } finally {
        resolve();
      }
    }
    const client: any = await connectClient(await startServer({ writeMs: 200 }, { runQuery }));
    onTestFinished(() => void client.connection.stream.destroy());
    client.connection.stream.pause().write(encodeMessage('Q', 'SELECT 1\0'));
    await stopped;
    // The kernel's socket buffers take the first few.
    expect(pageCount).toBeLessThan(40);
  });

  it('takes a message of 1 MB, and ends at one byte more before receiving it', async () => {
    const port = await startServer();
    const client = await connectClient(port);
    await expect(client.query(' '.repeat(2 ** 20 - 1))).rejects.toMatchObject({ code: '54000' });
    expect((await client.query(' '.repeat(100_000))).rows).toEqual([]);
    const error = await sendAfterLogin(port, Buffer.concat([Buffer.from('Q'), encodeInt32(2 ** 20 + 5)]));
    expect(error).toMatchObject({ code: '08P01', message: expect.stringContaining('1048577 bytes') });
  });

  it('has at most 1,000 prepared statements and 8 cursors', async () => {
    const client = await connectClient(await startServer({}, { async *runQuery() {} }));
    for (let index = 0; index < 1000; index++) await client.query({ name: `s${index}`, text: 'COMMIT' });
    await expect(client.query({ name: 'extra', text: 'COMMIT' })).rejects.toMatchObject({ code: '54000' });
    for (let index = 0; index < 8; index++)
      await client.query(`DECLARE c${index} CURSOR WITH HOLD FOR SELECT 1`);
    await expect(client.query('DECLARE extra CURSOR FOR SELECT 1')).rejects.toMatchObject({ code: '54000' });
  });

  it.each([
    ['an unknown type', encodeMessage('?', '')],
    ['a length below 4', Buffer.from('Q\0\0\0\x03')],
    ['an unterminated string', encodeMessage('Q', 'SELECT 1')],
    ['a value beyond the message', encodeMessage('B', '\0\0\0\0\0\x01\x7f\0\0\0')],
  ])('ends at a message with %s', async (_name, bytes) => {
    expect(await sendAfterLogin(await startServer(), bytes)).toMatchObject({
      severity: 'FATAL',
      code: '08P01',
    });
  });

  it('is not started by an HTTP request', async () => {
    expect(await sendRawBytes(await startServer(), 'GET / HTTP/1.1\r\n\r\n')).toContain('08P01');
  });
});

describe('any input is parsed or rejected with a protocol error', () => {
  const assertNoCrash = (arbitrary, parse) =>
    fc.assert(
      fc.property(arbitrary, (input) => {
        try {
          parse(input);
        } catch (error) {
          expect(error).toBeInstanceOf(PostgresError);
        }
      }),
      { seed: 23, numRuns: 3000 },
    );
  const bytes = fc
    .array(fc.oneof(fc.constantFrom(0, 0, 0, 1, 3, 80, 83, 255), fc.nat(255)), { maxLength: 24, size: 'max' })
    .map((values) => Buffer.from(values));

  it('as a message', async () => {
    await assertNoCrash(fc.tuple(fc.constantFrom(...'QPBDCEHSXd'.split('')), bytes), ([tag, body]) =>
      parseMessage(tag, body),
    );
    await assertNoCrash(bytes, (body) => parseStartupMessage(Buffer.concat([Buffer.of(0, 3), body])));
  });

  it('as a parameter', async () => {
    const arbitrary = fc.tuple(fc.constantFrom(...TYPES_BY_OID.keys()), bytes, fc.nat(1));
    await assertNoCrash(arbitrary, ([oid, value, format]) => decodeParameters([oid], [value], [format]));
  });

  it('as SQL', async () => {
    const pieces =
      `select from set show declare fetch for as cast any operator pg_catalog information_schema tables
      format_type unnest regclass bytea collate . , ; :: ( ) () [ ] ' '{1}' " $1 $$ /* */ --`.split(/\s+/);
    const sql = fc.array(fc.constantFrom(...pieces), { maxLength: 10 }).map((parts) => parts.join(' '));
    const settings = new SessionSettings('default', 'ana', '');
    await assertNoCrash(sql, (text) => {
      for (const statement of parseStatements(text))
        if ('tokens' in statement) translateQuery(statement.tokens, [], settings);
    });
  });

  it('and a Bind message keeps its values', async () => {
    const value = fc.option(fc.uint8Array().map((array) => Buffer.from(array)));
    const property = fc.property(fc.array(value), (values) => {
      const fields = values.flatMap((item) =>
        item ? [encodeInt32(item.length), item] : [encodeInt32(2 ** 32 - 1)],
      );
      const body = Buffer.concat([
        Buffer.from('p\0s\0\0\0'),
        Buffer.of(0, values.length),
        ...fields,
        Buffer.of(0, 0),
      ]);
      expect(parseMessage('B', body)).toMatchObject({ portalName: 'p', statementName: 's', values });
      expect(() => parseMessage('B', body.subarray(0, -1))).toThrow(PostgresError);
    });
    await fc.assert(property, { seed: 23 });
  });
});
