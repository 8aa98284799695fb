import type { EventEmitter } from 'node:events';
import type { Server } from 'node:http';
import type { Handler } from '../http/middleware';
import type { Fields } from '../json/objects';

/** The parts of Node-RED's runtime API that this package uses. */
export interface NodeRed {
  nodes: {
    createNode(node: RedNode, config: Fields): void;
    registerType(type: string, constructor: (this: RedNode, config: Fields) => void, options: object): void;
    getNode(id: string): RedNode | null;
    /** Iterates over the configuration of every node in the flows, running or not. */
    eachNode(visit: (config: Fields) => void): void;
    getCredentials(id: string): Record<string, string | undefined> | undefined;
  };
  settings: Settings;
  events: EventEmitter;
  /** A hook that returns false stops the message. */
  hooks: {
    add<Name extends keyof HookEvents>(
      id: `${Name}.${string}`,
      hook: (event: HookEvents[Name]) => false | void,
    ): void;
    remove(id: string): void;
  };
  server?: Server | null;
  httpNode: ExpressApp;
  httpAdmin: ExpressApp;
  auth: { needsPermission(permission: string): Handler };
  log: { warn(text: string): void; error(text: string): void };
  util: {
    cloneMessage(msg: Message): Message;
    getMessageProperty(msg: Message, path: string): unknown;
    getSetting(node: RedNode | null, name: string): unknown;
  };
  _(key: string, values?: Fields): string;
}

interface ExpressApp {
  use(...handlers: unknown[]): void;
}

export interface Settings {
  /** Also reads what Node-RED stored for itself, such as `instanceId`. */
  get(name: string): unknown;
  userDir?: string;
  settingsFile?: string;
  uiHost?: string;
  uiPort?: number;
  https?: unknown;
  httpNodeRoot?: string | false;
  httpAdminRoot?: string | false;
  httpNodeAuth?: unknown;
  httpNodeMiddleware?: unknown;
  httpNodeCors?: unknown;
  httpAdminAuth?: unknown;
  httpAdminMiddleware?: unknown;
  adminAuth?: unknown;
  requireHttps?: boolean;
  datagate?: { direct?: boolean; publicUrl?: string };
}

export type Message = Fields;

/** A message that is being delivered to one node. */
export interface MessageEvent {
  msg: Message;
  destination: { id: string; node?: RedNode };
  cloneMessage?: boolean;
}

export interface SendEvent extends MessageEvent {
  source: { node: RedNode };
}

/** A node has called `done` for `msg`. */
export interface CompleteEvent {
  msg: Message;
  node: { node: RedNode };
  error?: unknown;
}

export interface HookEvents {
  onSend: SendEvent[];
  preRoute: SendEvent;
  onReceive: MessageEvent;
  onComplete: CompleteEvent;
}

/** An array addresses the outputs in order; an inner array is several messages. */
export type Send = (messages: Message | (Message | Message[] | null)[]) => void;

export interface RedNode {
  id: string;
  type: string;
  name?: string;
  credentials?: Record<string, string | undefined>;
  wires?: string[][];
  /** Undocumented: the number of input listeners that take a `done` callback. */
  _expectedDoneCount?: number;
  send: Send;
  receive(msg: Message): void;
  on(event: 'input', listener: (msg: Message, send: Send, done: (error?: Error) => void) => void): void;
  on(event: 'close', listener: (removed: boolean, done: () => void) => void): void;
  status(status: object): void;
  error(error: Error | string, msg?: Message): void;
  warn(text: string): void;
  log(text: string): void;
}
