import { GatewayError, toError } from '../errors';
import { failReceipt } from '../flow-control/backlog';
import type { Route } from '../http/route';
import type { Fields } from '../json/objects';
import { InputMeter } from '../monitoring/input-meter';
import type { NodeMetrics } from '../monitoring/node-metrics';
import type { Options, Values } from '../options/declare';
import { isEnvReference, readOptions } from '../options/read';
import type { Message, NodeRed, RedNode, Send } from './api';
import { Gateway } from './gateway';
import { Host, services } from './host';

/** An error is sent to Catch nodes with the message. Success triggers Complete nodes. */
export type InputHandler = (msg: Message, send: Send) => void | Promise<void>;

export type CredentialTypes = Record<string, 'password' | 'text'>;
export type Credentials<C extends CredentialTypes> = { [K in keyof C]?: string };

export interface NodeDefinition<O extends Options, C extends CredentialTypes> {
  type: string;
  options: O;
  credentials?: C;
  /** Routes for the node's dialog, below `<httpAdminRoot>/datagate`. Start each path with the node's type. */
  editorRoutes?(RED: NodeRed): Route[];
  /** Wires up the node. A thrown error is shown in the status, and every input message then fails with it. */
  start(host: Host, options: Values<O>, credentials: Credentials<C>): NodeInstance | undefined;
}

export interface NodeInstance {
  input?: InputHandler;
  /** For a config node: the value that `host.getConfigService` returns. */
  service?: unknown;
}

/** Creates the function that a node's entry file exports. */
export function defineNode<O extends Options, C extends CredentialTypes = Record<never, never>>(
  definition: NodeDefinition<O, C>,
): (RED: NodeRed) => void {
  return (RED) => {
    const gateway = Gateway.getInstance(RED);
    if (definition.editorRoutes) gateway.editorApi.addRoutes(definition.editorRoutes(RED));
    const credentials = Object.entries(definition.credentials ?? {}).map(([name, type]) => [name, { type }]);

    function Node(this: RedNode, config: Fields): void {
      RED.nodes.createNode(this, config);
      const host = new Host(RED, this);
      const { input, service } = startNode(definition, host, config);
      if (service !== undefined) services.set(this, service);
      const stopInput = registerInputHandler(this, input, host.metrics);
      this.on('close', (removed, done) => {
        stopInput();
        void host.close(removed).then(() => {
          host.status.close();
          done();
        });
      });
    }
    RED.nodes.registerType(definition.type, Node, { credentials: Object.fromEntries(credentials) });
  };
}

function startNode<O extends Options, C extends CredentialTypes>(
  definition: NodeDefinition<O, C>,
  host: Host,
  config: Fields,
): NodeInstance {
  try {
    return definition.start(host, readOptions(definition.options, config), readCredentials(host.node)) ?? {};
  } catch (cause) {
    const error = toError(cause);
    void host.close(false);
    host.status.setError('start', error.message);
    host.node.error(error.message);
    return { service: error, input: (msg) => rejectMessage(msg, error) };
  }
}

/** Fails a message that reached a failed or closing node. The error is retryable for its source. */
function rejectMessage(msg: Message, error: Error): never {
  failReceipt(msg.receipt, new GatewayError('unavailable', error.message));
  throw error;
}

function readCredentials({ credentials = {} }: RedNode): Record<string, string> {
  const entries = Object.entries(credentials).filter((entry): entry is [string, string] => Boolean(entry[1]));
  // An unresolved reference would make the variable's name the secret.
  const unresolved = entries.find(([, value]) => isEnvReference(value));
  if (unresolved)
    throw new GatewayError(
      'invalid_option',
      `Credential "${unresolved[0]}" names an environment variable that is not set.`,
    );
  return Object.fromEntries(entries);
}

/** Calls `done` exactly once per message. Returns a function after which messages are rejected. */
function registerInputHandler(
  node: RedNode,
  handler: InputHandler | undefined,
  metrics: NodeMetrics,
): () => void {
  let isClosing = false;
  if (handler) {
    const inputMeter = new InputMeter(metrics);
    node.on('input', (msg, send, nodeDone) => {
      const done = inputMeter.measure(msg, nodeDone);
      try {
        if (isClosing)
          rejectMessage(msg, new Error('The node is closing for a deploy, and rejected this message.'));
        const pending = handler(msg, send);
        if (pending)
          return void pending.then(
            () => done(),
            (error: unknown) => done(toError(error)),
          );
      } catch (error) {
        return done(toError(error));
      }
      done();
    });
  }
  return () => (isClosing = true);
}
