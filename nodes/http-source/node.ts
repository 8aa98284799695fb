import { resolve } from 'node:path';
import { GatewayError } from '../lib/errors';
import type { NodeRed } from '../lib/red/api';
import { defineNode } from '../lib/red/define-node';
import { readTlsConfig } from '../lib/red/tls-config';
import { FlowDispatcher } from '../lib/red/tracking/dispatcher';
import { Checkpoints } from './checkpoint/checkpoints';
import type { MessageUtils } from './messages';
import { credentials, options, type Secrets, type Settings } from './options';
import { createEditorRoutes } from './preview/routes';
import type { DeployedConfig } from './preview/secrets';
import { PageReader } from './page-reader';
import { StatusReporter } from './status-reporter';
import type { ProxySettings } from './request/proxy';
import { HttpClient } from './request/client';
import { RefreshTokenStore } from './request/refresh-token-store';
import type { OnRetry } from './request/retrier';
import type { NetworkOptions } from './request/transport';
import { RunMeter } from './run-meter';
import { RunScheduler } from './scheduler';

/** Reads core's `tls-config` and `http proxy` nodes, and the proxy settings. */
function getNetworkSettings(RED: NodeRed, { tls, proxy }: Settings): NetworkOptions {
  const proxyNode = proxy === undefined ? undefined : RED.nodes.getNode(proxy);
  if (proxy !== undefined && proxyNode?.type !== 'http proxy')
    throw new GatewayError(
      'invalid_option',
      `The http proxy is missing, disabled or not deployed yet: "${proxy}".`,
    );
  const { proxyOptions } = RED.settings as { proxyOptions?: ProxySettings['options'] };
  return {
    tls: readTlsConfig(RED, tls),
    proxy: { options: proxyOptions, node: proxyNode as ProxySettings['node'] },
  };
}

function createClient(RED: NodeRed, settings: Settings, secrets: Secrets, onRetry?: OnRetry): HttpClient {
  const refreshTokens = new RefreshTokenStore(resolve(RED.settings.userDir ?? '.', 'datagate', 'oauth2'));
  return new HttpClient(settings, secrets, getNetworkSettings(RED, settings), refreshTokens, onRetry);
}

function createMessageUtils({ util }: NodeRed): MessageUtils {
  return { clone: (msg) => util.cloneMessage(msg), get: (msg, path) => util.getMessageProperty(msg, path) };
}

const deployedNodes = new Map<string, DeployedConfig>();

export default defineNode({
  type: 'http-source',
  options,
  credentials,
  editorRoutes: (RED) =>
    createEditorRoutes({
      deployed: deployedNodes,
      createClient: (settings, secrets) => createClient(RED, settings, secrets),
      getEnv: (id, name) => RED.util.getSetting(RED.nodes.getNode(id), name),
      messageUtils: createMessageUtils(RED),
    }),
  start(host, settings, secrets) {
    const { RED, node } = host;
    const reporter = new StatusReporter((status) => host.status.set(status), host.text);
    const client = createClient(RED, settings, secrets, (reason, delayMs) =>
      reporter.showRetry(reason, delayMs),
    );
    const reader = new PageReader(settings, client);
    const { incremental } = settings;
    const warn = (text: string): void => node.warn(text);
    const checkpoints =
      incremental &&
      new Checkpoints(
        host.resolveDataPath('http-source'),
        incremental.name ?? node.id,
        reader,
        secrets,
        warn,
      );
    host.onClose(() => checkpoints?.close());
    const scheduler = new RunScheduler({
      reader,
      checkpoints,
      reporter,
      runMeter: new RunMeter(host.metrics),
      // Polls without a checkpoint keep their interval, however long a delay node takes.
      dispatcher: new FlowDispatcher(
        RED,
        node,
        host.createProducer(),
        settings.mode === 'batch' || checkpoints !== undefined,
      ),
      backlog: host.createBacklog(),
      messageUtils: createMessageUtils(RED),
      sendRows: (msg) => host.send(msg),
      sendEnd: (msg) => host.send([null, msg]),
      reportError: (error, msg) => host.reportError(error, msg),
      warn,
    });
    host.onClose(() => scheduler.close());
    deployedNodes.set(node.id, { settings, secrets });
    host.onClose(() => deployedNodes.delete(node.id));
    return { input: (msg) => scheduler.handleInput(msg) };
  },
});
