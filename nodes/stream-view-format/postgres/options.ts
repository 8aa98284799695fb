// A catalog's options for the PostgreSQL protocol. The dialog imports this file.
import { integer, reference, text } from '../../lib/options/declare';

export const postgresOptions = {
  /** Blank disables the protocol. */
  postgresPort: integer({ minimum: 1, maximum: 65_535 }),
  postgresHost: text({ default: '127.0.0.1' }),
  postgresTls: reference('tls-config'),
};

export const postgresCredentials = { postgresPassword: 'password' } as const;
