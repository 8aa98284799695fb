import { toError, GatewayError } from '../lib/errors';
import { failReceipt, HEAP_FACTOR } from '../lib/flow-control/backlog';
import { memoryBudget } from '../lib/flow-control/memory-budget';
import { isDeletionMessage } from '../lib/ngsi/deletion';
import { endpointCredentials } from '../lib/options/endpoint';
import type { Message } from '../lib/red/api';
import { defineNode } from '../lib/red/define-node';
import type { Status } from '../lib/status';
import { getAdminPath } from './http/static-routes';
import { createRoutes } from './http/routes';
import { options } from './options';
import { getViewStatus, type InputStatus } from './status';
import { estimatePayloadBytes } from './tuples/heap-size';
import { TupleView } from './view';

export default defineNode({
  type: 'http-tuple-view',
  options,
  credentials: endpointCredentials,
  start(host, settings) {
    const server = host.getServer(settings);
    host.metrics.inputKind = 'write';
    const backlog = host.createBacklog();
    const view = new TupleView(settings, {
      send: host.send,
      clone: (msg) => host.RED.util.cloneMessage(msg),
    });
    host.onClose(() => view.close());

    const inputStatus: InputStatus = { deletionCount: 0, lastError: undefined };
    const getStatus = (): Status =>
      getViewStatus(view.ports, settings.listener ? server.getState() : undefined, inputStatus, host.text);
    const updateStatus = (): void => host.status.set(getStatus);
    for (const { window } of view.ports) window.watchers.add(updateStatus);
    host.onClose(server.watchState(updateStatus));
    updateStatus();

    const serverContext = {
      getState: () => server.getState(),
      staticDirectory: settings.contextResourceBase && host.resolveUserPath(settings.contextResourceBase),
      adminPath: settings.listener ? undefined : getAdminPath(host.RED.settings),
    };
    host.serveRoutes(settings, createRoutes(view, settings, serverContext));
    // After the routes, so that a node whose path is in use does not touch that path's file.
    if (settings.persist) {
      view.startPersistence(host.resolveDataPath('windows'), {
        onWarning: (message) => host.node.warn(message),
        onSaved(errorMessage) {
          host.status.setError('persist', errorMessage);
          if (errorMessage) host.node.error(errorMessage);
        },
      });
    }

    const onSuccess = (): void => {
      inputStatus.lastError = undefined;
      updateStatus();
    };
    const onFailure = (msg: Message, cause: unknown): never => {
      const error = toError(cause);
      failReceipt(msg.receipt, error);
      if (error instanceof GatewayError && error.code === 'memory_budget_exceeded') {
        host.status.countRejection(memoryBudget.error.message);
      } else {
        inputStatus.lastError = error.message;
      }
      updateStatus();
      throw error;
    };

    return {
      input(msg) {
        if (isDeletionMessage(msg)) {
          inputStatus.deletionCount++;
          return updateStatus();
        }
        if (view.mustDefer(msg)) {
          const release = backlog.retain(
            msg.receipt,
            Math.ceil(estimatePayloadBytes(msg.payload) / HEAP_FACTOR),
          );
          return view
            .receive(msg)
            ?.then(onSuccess, (error) => onFailure(msg, error))
            .finally(release);
        }
        try {
          void view.receive(msg);
        } catch (error) {
          onFailure(msg, error);
        }
        onSuccess();
      },
    };
  },
});
