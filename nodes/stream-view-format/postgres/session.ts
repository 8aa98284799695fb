import { MEGABYTE } from '../../lib/limits';
import {
  BIND_COMPLETE,
  CLOSE_COMPLETE,
  EMPTY_QUERY,
  encodeCommandComplete,
  encodeDiagnostic,
  encodeParameterDescription,
  encodeReadyForQuery,
  encodeRowDescription,
  NO_DATA,
  PARSE_COMPLETE,
  PORTAL_SUSPENDED,
} from './backend-messages';
import type { Connection } from './connection';
import { PostgresError, toPostgresError } from './errors';
import type { QueryExecutor } from './executor';
import { type BindMessage, type FrontendMessage, parseMessage } from './frontend-messages';
import { decodeParameters, type Parameter } from './parameters';
import { ResultCursor } from './result-cursor';
import type { SessionSettings } from './settings';
import { parseStatements, type Statement } from './statements';
import type { Token } from './tokens';
import type { PostgresColumn } from './types';

const MAX_MESSAGE_BYTES = MEGABYTE;
const MAX_PREPARED_STATEMENTS = 1000;
const MAX_PREPARED_SQL_LENGTH = 1_000_000;
const MAX_PORTALS = 8;

interface PreparedStatement {
  /** Kept as text, which takes far less memory than its tokens. */
  sql: string;
  /** 0 where the client left the type open and it has not been inferred. */
  parameterOids: number[];
  /** The result columns that the client was told, and by which it decodes rows. */
  describedColumns?: PostgresColumn[];
}

interface Portal {
  statement: Statement;
  parameters: Parameter[];
  formatCodes: readonly number[];
  /** Set for a query. */
  cursor?: ResultCursor | undefined;
  /** A cursor declared WITH HOLD outlives its transaction. */
  isHeld?: boolean;
}

/** The protocol state of one authenticated client: its prepared statements, portals and transaction status. */
export class Session {
  readonly #statements = new Map<string, PreparedStatement>();
  readonly #portals = new Map<string, Portal>();
  #activeCursor: ResultCursor | undefined;
  #isInTransaction = false;

  constructor(
    private readonly connection: Connection,
    private readonly executor: QueryExecutor,
    private readonly settings: SessionSettings,
    private readonly idleTimeoutMs: number,
  ) {}

  /** Handles messages until the client terminates. Throws an error that must end the connection. */
  async run(): Promise<void> {
    const { connection } = this;
    connection.closeSignal.addEventListener('abort', () => this.#closePortals(() => true));
    await this.#sendReady();
    // After an error in the extended protocol, messages are discarded up to the next Sync.
    let isSkipping = false;
    for (;;) {
      const message = await this.#readMessage();
      if (message.type === 'terminate') return;
      if (message.type === 'sync') isSkipping = false;
      if (isSkipping) continue;
      try {
        await this.#handleMessage(message);
      } catch (error) {
        const { condition, message: text } = toPostgresError(error);
        connection.send(encodeDiagnostic('ERROR', condition, text));
        isSkipping = message.type !== 'query';
        // A client may wait for the outcome before it sends Sync.
        if (isSkipping) await connection.flush();
      } finally {
        this.#activeCursor = undefined;
      }
      await (message.type === 'query' || message.type === 'sync'
        ? this.#sendReady()
        : connection.flushIfFull());
    }
  }

  cancelQuery(): void {
    this.#activeCursor?.close();
  }

  async #readMessage(): Promise<FrontendMessage> {
    const { connection, idleTimeoutMs } = this;
    using _idleTimer = setTimeout(
      () =>
        connection.close(
          new PostgresError('idleSessionTimeout', `The session was idle for ${idleTimeoutMs / 1000} s.`),
        ),
      idleTimeoutMs,
    );
    const { tag, body } = await connection.readMessage(MAX_MESSAGE_BYTES);
    return parseMessage(tag, body);
  }

  #sendReady(): Promise<void> {
    if (!this.#isInTransaction) this.#closePortals(({ isHeld }) => !isHeld);
    this.connection.send(encodeReadyForQuery(this.#isInTransaction));
    return this.connection.flush();
  }

  async #handleMessage(message: FrontendMessage): Promise<void> {
    switch (message.type) {
      case 'query':
        return this.#runSimpleQuery(message.sql);
      case 'parse':
        return this.#prepareStatement(message.name, message.sql, message.parameterOids);
      case 'bind':
        return this.#bindPortal(message);
      case 'describe':
        if (!message.isPortal) return this.#describeStatement(this.#getStatement(message.name));
        return this.connection.send((await this.#describePortal(this.#getPortal(message.name))) ?? NO_DATA);
      case 'execute':
        return this.#executePortal(
          this.#getPortal(message.portalName),
          message.maxRows > 0 ? message.maxRows : Infinity,
        );
      case 'close':
        if (message.isPortal) this.#closePortals((_portal, name) => name === message.name);
        else this.#statements.delete(message.name);
        return this.connection.send(CLOSE_COMPLETE);
      case 'flush':
        return this.connection.flush();
    }
  }

  async #runSimpleQuery(sql: string): Promise<void> {
    const statements = parseStatements(sql);
    if (statements.length === 0) this.connection.send(EMPTY_QUERY);
    for (const statement of statements) {
      const portal = this.#openPortal('', { statement, parameters: [], formatCodes: [] });
      const rowDescription = await this.#describePortal(portal);
      if (rowDescription) this.connection.send(rowDescription);
      await this.#executePortal(portal, Infinity);
    }
  }

  async #prepareStatement(name: string, sql: string, declaredOids: number[]): Promise<void> {
    if (name === '') this.#statements.delete(name);
    if (this.#statements.has(name))
      throw new PostgresError('duplicateStatement', `Prepared statement "${name}" already exists.`);
    const totalLength = this.#statements
      .entries()
      .reduce(
        (sum, [key, other]) => sum + key.length + other.sql.length + other.parameterOids.length,
        name.length + sql.length,
      );
    if (this.#statements.size >= MAX_PREPARED_STATEMENTS || totalLength > MAX_PREPARED_SQL_LENGTH)
      throw new PostgresError(
        'limitExceeded',
        `A session has at most ${MAX_PREPARED_STATEMENTS} prepared statements, of ${MAX_PREPARED_SQL_LENGTH} characters in total.`,
      );
    const statement = parseSingleStatement(sql);
    const parameterOids =
      'tokens' in statement
        ? await this.executor.inferParameterTypes(statement.tokens, declaredOids, this.settings)
        : declaredOids;
    this.#statements.set(name, { sql, parameterOids });
    this.connection.send(PARSE_COMPLETE);
  }

  async #describeStatement(prepared: PreparedStatement): Promise<void> {
    const statement = parseSingleStatement(prepared.sql);
    if (statement.kind === 'query')
      prepared.describedColumns = await this.executor.describeColumns(
        statement.tokens,
        prepared.parameterOids,
        this.settings,
      );
    const columns =
      statement.kind === 'fetch'
        ? await this.#useCursor(statement.name).getColumns()
        : prepared.describedColumns;
    this.connection.send(
      encodeParameterDescription(prepared.parameterOids),
      columns ? encodeRowDescription(columns, []) : NO_DATA,
    );
  }

  #bindPortal(message: BindMessage): void {
    const { sql, parameterOids, describedColumns } = this.#getStatement(message.statementName);
    const parameters = decodeParameters(parameterOids, message.values, message.parameterFormats);
    const portal = { statement: parseSingleStatement(sql), parameters, formatCodes: message.resultFormats };
    this.#openPortal(message.portalName, portal, describedColumns);
    this.connection.send(BIND_COMPLETE);
  }

  #openPortal(name: string, portal: Portal, describedColumns?: PostgresColumn[]): Portal {
    this.connection.closeSignal.throwIfAborted();
    if (name === '') this.#closePortals((_portal, key) => key === '');
    if (this.#portals.has(name))
      throw new PostgresError('duplicateCursor', `Portal or cursor "${name}" already exists.`);
    if (name !== '' && this.#portals.size - Number(this.#portals.has('')) >= MAX_PORTALS)
      throw new PostgresError(
        'limitExceeded',
        `A session has at most ${MAX_PORTALS} named portals and cursors open.`,
      );
    const { statement, parameters, formatCodes } = portal;
    if (statement.kind === 'query') {
      const query = { tokens: statement.tokens, parameters, formatCodes, describedColumns };
      portal.cursor = new ResultCursor((signal) => this.executor.runQuery(query, this.settings, signal));
    }
    this.#portals.set(name, portal);
    return portal;
  }

  /** Returns a RowDescription, or undefined if the portal returns no rows. */
  async #describePortal({ statement, cursor, formatCodes }: Portal): Promise<Buffer | undefined> {
    this.#activeCursor = statement.kind === 'fetch' ? this.#useCursor(statement.name) : cursor;
    return this.#activeCursor && encodeRowDescription(await this.#activeCursor.getColumns(), formatCodes);
  }

  async #executePortal(portal: Portal, maxRows: number): Promise<void> {
    const { connection } = this;
    const { statement, cursor } = portal;
    if (statement.kind === 'empty') return connection.send(EMPTY_QUERY);
    if (!cursor) return connection.send(encodeCommandComplete(await this.#runCommand(portal)));
    this.#activeCursor = cursor;
    const { rowCount, isComplete } = await cursor.sendRows(connection, maxRows);
    connection.send(isComplete ? encodeCommandComplete(`SELECT ${rowCount}`) : PORTAL_SUSPENDED);
  }

  /** Runs a statement that only affects the session, and returns its command tag. */
  async #runCommand({ statement, parameters, formatCodes }: Portal): Promise<string> {
    switch (statement.kind) {
      case 'transaction':
        if (statement.isInTransaction === false)
          this.#closePortals(({ cursor, isHeld }) => cursor !== undefined && !isHeld);
        this.#isInTransaction = statement.isInTransaction ?? this.#isInTransaction;
        if (statement.isolationLevel) this.#setSetting('transaction_isolation', statement.isolationLevel);
        return statement.tag;
      case 'set':
        this.#setSetting(statement.name, statement.value);
        break;
      case 'reset':
        this.settings.resetValue(statement.name);
        break;
      case 'deallocate':
        if (statement.name === 'all') this.#statements.clear();
        else this.#statements.delete(statement.name);
        break;
      case 'discard':
        this.settings.resetValue('all');
        this.#statements.clear();
        this.#closePortals(() => true);
        return 'DISCARD ALL';
      case 'declare':
        this.#declareCursor(statement.name, statement.tokens, parameters, statement.isHeld);
        return 'DECLARE CURSOR';
      case 'fetch': {
        if (formatCodes.includes(1))
          throw new PostgresError('featureNotSupported', 'FETCH returns only the text format.');
        const { rowCount } = await this.#useCursor(statement.name).sendRows(
          this.connection,
          statement.rowCount,
        );
        return `FETCH ${rowCount}`;
      }
      case 'close':
        this.#closePortals((_portal, name) => name === statement.name || statement.name === 'all');
        return 'CLOSE CURSOR';
    }
    return statement.kind.toUpperCase();
  }

  #declareCursor(name: string, tokens: Token[], parameters: Parameter[], isHeld: boolean): void {
    this.#openPortal(name, { statement: { kind: 'query', tokens }, parameters, formatCodes: [], isHeld });
  }

  #setSetting(name: string, value: string): void {
    const warning = this.settings.setValue(name, value);
    if (warning) this.connection.send(encodeDiagnostic('WARNING', 'warning', warning));
  }

  #closePortals(predicate: (portal: Portal, name: string) => boolean): void {
    for (const [name, portal] of this.#portals) {
      if (!predicate(portal, name)) continue;
      portal.cursor?.close();
      this.#portals.delete(name);
    }
  }

  #getStatement(name: string): PreparedStatement {
    const statement = this.#statements.get(name);
    if (!statement)
      throw new PostgresError('unknownStatement', `Prepared statement "${name}" does not exist.`);
    return statement;
  }

  #getPortal(name: string): Portal {
    const portal = this.#portals.get(name);
    if (!portal) throw new PostgresError('unknownCursor', `Portal or cursor "${name}" does not exist.`);
    return portal;
  }

  /** Returns the cursor that a FETCH names, and makes it the target of a cancel request. */
  #useCursor(name: string): ResultCursor {
    const { cursor, formatCodes } = this.#getPortal(name);
    if (!cursor || formatCodes.includes(1))
      throw new PostgresError(
        'featureNotSupported',
        `FETCH needs a query with text results, which "${name}" is not.`,
      );
    return (this.#activeCursor = cursor);
  }
}

function parseSingleStatement(sql: string): Statement {
  const [statement = { kind: 'empty' }, ...others] = parseStatements(sql);
  if (others.length > 0)
    throw new PostgresError('syntaxError', 'A prepared statement cannot contain several commands.');
  return statement;
}
