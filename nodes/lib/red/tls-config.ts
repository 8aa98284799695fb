import type { ConnectionOptions } from 'node:tls';
import { GatewayError } from '../errors';
import type { NodeRed } from './api';

interface TlsConfigNode {
  valid?: boolean;
  addTLSOptions(options: ConnectionOptions): ConnectionOptions;
}

/** Returns the options of the core `tls-config` node `id`, or undefined if `id` is not set. */
export function readTlsConfig(RED: NodeRed, id: string | undefined): ConnectionOptions | undefined {
  if (id === undefined) return undefined;
  const node = RED.nodes.getNode(id);
  if (node?.type !== 'tls-config')
    throw new GatewayError(
      'invalid_option',
      `The tls-config is missing, disabled or not deployed yet: "${id}".`,
    );
  const config = node as unknown as TlsConfigNode;
  if (!config.valid)
    throw new GatewayError(
      'invalid_option',
      `The tls-config "${id}" is incomplete, or its files cannot be read.`,
    );
  return config.addTLSOptions({});
}
