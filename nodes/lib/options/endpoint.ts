import { ACCESS_MODES } from '../http/policy';
import { choice, reference, type Values } from './declare';

/** The options of every node that serves HTTP. */
export const endpointOptions = {
  access: choice(ACCESS_MODES, { default: 'node-red' }),
  listener: reference('datagate-listener'),
};

export type EndpointOptions = Values<typeof endpointOptions>;

export const endpointCredentials = { readToken: 'password', writeToken: 'password' } as const;
