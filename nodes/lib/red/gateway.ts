import { deploys } from '../flow-control/deploys';
import type { DispatchSettings } from '../http/dispatch';
import type { ServerBinding } from '../http/server-binding';
import { Guard, type Authenticators, type GuardOptions } from '../http/guard';
import { type Access, createPolicy, type SecuritySettings } from '../http/policy';
import { Monitor } from '../monitoring/monitor';
import type { NodeRed } from './api';
import { RedeployBuffer } from './redeploy-buffer';
import { EditorApi, logInternalError } from './editor-api';
import { NodeRedServer } from './node-red-server';
import { createAuthenticators, readSecuritySettings } from './security';

/** The state that all nodes of one Node-RED runtime share. It is created when the first node type loads. */
export class Gateway {
  /** Node-RED's server and every deployed listener, by id. */
  readonly servers = new Map<string, ServerBinding>();
  readonly mainServer: NodeRedServer;
  readonly editorApi: EditorApi;
  readonly monitor: Monitor;
  readonly dispatchSettings: DispatchSettings;
  readonly #security: SecuritySettings;
  readonly #authenticators: Authenticators;

  readonly #sharedInstances = new Map<unknown, unknown>();

  static #instances = new WeakMap<object, Gateway>();

  static getInstance(RED: NodeRed): Gateway {
    return Gateway.#instances.getOrInsertComputed(RED.httpNode, () => new Gateway(RED));
  }

  private constructor(private readonly RED: NodeRed) {
    this.#security = readSecuritySettings(RED.settings);
    this.#authenticators = createAuthenticators(RED);
    this.dispatchSettings = { cors: RED.settings.httpNodeCors, publicUrl: RED.settings.datagate?.publicUrl };
    this.editorApi = new EditorApi(RED, this.#security, this.#authenticators, this.servers);
    this.mainServer = new NodeRedServer(
      RED,
      this.#security,
      this.#authenticators,
      this.dispatchSettings,
      (url) => this.editorApi.isEditorUrl(url),
    );
    this.servers.set(this.mainServer.id, this.mainServer);
    this.monitor = new Monitor((routes) =>
      this.mainServer.router.mount({
        owner: { id: 'monitor', type: 'monitor', name: 'health and metrics' },
        routes,
        guard: this.createGuard(this.mainServer, 'node-red', {}),
        onError: (error) => logInternalError(RED, error),
      }),
    );
    const redeployBuffer = new RedeployBuffer(RED);
    // Lets a flow, such as an example, address its own endpoints on any port and `httpNodeRoot`.
    RED.events.on('flows:starting', () => (process.env.DATAGATE_BASE_URL = this.mainServer.getState().url));
    RED.events.on('flows:stopping', () => {
      deploys.begin();
      redeployBuffer.onFlowsStopping();
    });
    RED.events.on('flows:started', () => {
      deploys.end();
      redeployBuffer.onFlowsStarted();
    });
  }

  /** Returns this runtime's instance of `type`, for state that must outlive a deploy. It is created on first use. */
  getShared<T>(type: new (RED: NodeRed) => T): T {
    return this.#sharedInstances.getOrInsertComputed(type, () => new type(this.RED)) as T;
  }

  createGuard(server: ServerBinding, access: Access, options: GuardOptions): Guard {
    const policy = createPolicy(this.#security, server.router.serverKind, access, server.isLoopback);
    const externalUrls = [this.dispatchSettings.publicUrl, ...(options.externalUrls ?? [])];
    return new Guard(policy, this.#authenticators, { ...options, externalUrls });
  }
}
