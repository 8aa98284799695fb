import { GatewayError } from '../lib/errors';
import type { NodeRed } from '../lib/red/api';
import { defineNode } from '../lib/red/define-node';
import { Gateway } from '../lib/red/gateway';
import type { Host } from '../lib/red/host';
import type { Status } from '../lib/status';
import { PendingConfirmations } from './ingest/pending-confirmations';
import { Outbox } from './ingest/outbox';
import { Receiver } from './ingest/receiver';
import { RejectionReporter } from './ingest/rejection-reporter';
import { Translator } from './ingest/translator';
import { credentials, options, type Settings, getUrlPath } from './options';
import { createStatus, describeFailure } from './status';
import type { Secrets } from './subscription/broker-client';
import { createBrokerTestRoute } from './subscription/broker-test';
import { SubscriptionReconciler, type SubscriptionState } from './subscription/reconciler';
import { Subscription } from './subscription/subscription';

/** The state of the `ngsi-listen` nodes that outlives a deploy, by node id. */
class SharedState {
  readonly confirmations = new Map<string, PendingConfirmations>();
  readonly reconcilers = new Map<string, SubscriptionReconciler>();

  constructor(RED: NodeRed) {
    // On close, a restart is indistinguishable from a removed subscription option.
    RED.events.on('flows:started', () =>
      this.reconcilers.forEach((reconciler) => reconciler.removeIfOrphaned()),
    );
  }
}

function getSharedState(RED: NodeRed): SharedState {
  return Gateway.getInstance(RED).getShared(SharedState);
}

export default defineNode({
  type: 'ngsi-listen',
  options,
  credentials,
  editorRoutes: (RED) => [
    createBrokerTestRoute((id) => getSharedState(RED).reconcilers.get(id)?.subscription),
  ],
  start(host, settings, secrets) {
    const { status } = host;
    const producer = host.createProducer();
    const outbox = new Outbox(producer, host.send);
    let subscriptionState: SubscriptionState | undefined;
    const getStatus = (): Status => createStatus(host.text, outbox, subscriptionState);
    const updateStatus = (): void => status.set(getStatus);

    const rejections = new RejectionReporter({
      countRejection: (reason) => status.countRejection(reason),
      reportError: (error, msg) => host.reportError(error, msg),
    });
    const confirmations = getSharedState(host.RED).confirmations.getOrInsert(
      host.node.id,
      new PendingConfirmations(),
    );
    confirmations.onExpired = () => {
      const message = `A notification was not confirmed within maxUnconfirmedSeconds (${settings.maxUnconfirmedSeconds}).`;
      status.countRejection(message);
      host.reportError(new GatewayError('confirmation_timeout', message));
    };
    const translator = new Translator(settings, Object.values(secrets));
    const receiver = new Receiver(settings, {
      translator,
      producer,
      outbox,
      confirmations,
      rejections,
      onAccepted: updateStatus,
    });

    host.onClose(() => outbox.flush());
    host.serveRoutes(
      { ...settings, externalUrl: settings.subscription?.notifyUrl },
      receiver.routes,
      (error, context, isAuthorized) => rejections.reportRejection(error, context, isAuthorized),
    );
    host.onClose(() => receiver.cancelWaits());
    startSubscription(host, settings, secrets, (state) => {
      const previousMessage =
        subscriptionState?.kind === 'failed' ? subscriptionState.error.message : undefined;
      if (state.kind === 'failed' && state.error.message !== previousMessage) host.reportError(state.error);
      subscriptionState = state;
      host.metrics.setFailure('subscription', describeFailure(state));
      updateStatus();
    });
    updateStatus();
    return undefined;
  },
});

function startSubscription(
  host: Host,
  settings: Settings,
  secrets: Secrets,
  onState: (state: SubscriptionState) => void,
): void {
  const { subscription: subscriptionOptions } = settings;
  if (!subscriptionOptions?.brokerUrl) return;
  const { RED, node } = host;
  const server = host.getServer(settings);
  const subscription = new Subscription(
    { ...subscriptionOptions, brokerUrl: subscriptionOptions.brokerUrl },
    secrets,
    {
      nodeId: node.id,
      instanceId: String(RED.settings.get('instanceId')),
      getEndpointUrl() {
        const { serverPort, url } = server.getState();
        return serverPort === 0 ? undefined : url + getUrlPath(settings);
      },
    },
  );
  const reconciler = getSharedState(RED).reconcilers.getOrInsert(
    node.id,
    new SubscriptionReconciler(node.id, (text) => RED.log.warn(`Datagate: ${text}`)),
  );
  host.onClose(reconciler.register(subscription, onState));
  host.onClose(server.watchState(() => reconciler.reconcileNow()));
}
