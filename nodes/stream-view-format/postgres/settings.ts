import { encodeParameterStatus } from './backend-messages';
import { PostgresError } from './errors';

/** The PostgreSQL release whose system catalog is emulated. Clients choose their catalog queries by it. */
export const SERVER_VERSION = '14.0';
const MAX_CUSTOM_SETTINGS = 100;
const MAX_SETTING_LENGTH = 1000;

/** Sent to the client at login. Like `OTHER_FIXED_SETTINGS`, they cannot be changed. */
const REPORTED_SETTINGS = {
  server_version: SERVER_VERSION,
  server_encoding: 'UTF8',
  client_encoding: 'UTF8',
  DateStyle: 'ISO, MDY',
  IntervalStyle: 'postgres',
  TimeZone: 'UTC',
  integer_datetimes: 'on',
  standard_conforming_strings: 'on',
  is_superuser: 'off',
  default_transaction_read_only: 'on',
};

const OTHER_FIXED_SETTINGS = {
  server_version_num: '140000',
  search_path: 'public',
  bytea_output: 'hex',
  statement_timeout: '0',
  transaction_isolation: 'read committed',
  default_transaction_isolation: 'read committed',
  transaction_read_only: 'on',
  max_identifier_length: '255',
  max_index_keys: '32',
  default_table_access_method: 'heap',
};

const FIXED_SETTINGS: ReadonlyMap<string, string> = new Map(
  Object.entries({ ...REPORTED_SETTINGS, ...OTHER_FIXED_SETTINGS }).map(([name, value]) => [
    name.toLowerCase(),
    value,
  ]),
);

/** The run-time parameters of one session. Names are in lower case. None of them affects a query's result. */
export class SessionSettings {
  readonly #customValues = new Map<string, string>();

  constructor(
    readonly database: string,
    readonly user: string,
    private readonly applicationName: string,
  ) {}

  encodeStatusMessages(): Buffer[] {
    const values = {
      ...REPORTED_SETTINGS,
      application_name: this.applicationName,
      session_authorization: this.user,
    };
    return Object.entries(values).map(([name, value]) => encodeParameterStatus(name, value));
  }

  listValues(): Map<string, string> {
    return new Map([['application_name', this.applicationName], ...this.#customValues, ...FIXED_SETTINGS]);
  }

  getValue(name: string): string {
    const value = this.listValues().get(name);
    if (value === undefined)
      throw new PostgresError('unknownObject', `Unrecognized configuration parameter "${name}".`);
    return value;
  }

  /** Returns a warning if `name` is fixed at another value. */
  setValue(name: string, value: string): string | undefined {
    const fixedValue = FIXED_SETTINGS.get(name);
    if (fixedValue !== undefined) {
      // "ISO" and "utf-8" name the fixed values too.
      const isSame = normalizeValue(fixedValue).startsWith(normalizeValue(value));
      return isSame ? undefined : `${name} cannot be changed; it remains "${fixedValue}".`;
    }
    const isFull = this.#customValues.size >= MAX_CUSTOM_SETTINGS && !this.#customValues.has(name);
    if (isFull || name.length + value.length > MAX_SETTING_LENGTH)
      throw new PostgresError(
        'limitExceeded',
        `A session has at most ${MAX_CUSTOM_SETTINGS} settings of ${MAX_SETTING_LENGTH} characters.`,
      );
    this.#customValues.set(name, value);
    return undefined;
  }

  resetValue(name: string): void {
    if (name === 'all') this.#customValues.clear();
    else this.#customValues.delete(name);
  }
}

function normalizeValue(value: string): string {
  return value.toLowerCase().replaceAll(/[^a-z\d]/g, '');
}
