import { defineNode } from '../lib/red/define-node';
import { Gateway } from '../lib/red/gateway';
import { readTlsConfig } from '../lib/red/tls-config';
import { listenerCredentials, listenerOptions } from './options';
import { ServerPool } from './server-pool';
import { createTlsOptions } from './tls';

export default defineNode({
  type: 'datagate-listener',
  options: listenerOptions,
  credentials: listenerCredentials,
  start(host, options, secrets) {
    const gateway = Gateway.getInstance(host.RED);
    const { servers, dispatchSettings } = gateway;
    const { id } = host.node;
    const stores = {
      keyStore: options.keyStore && host.resolveUserPath(options.keyStore),
      trustStore: options.trustStore && host.resolveUserPath(options.trustStore),
    };
    const { server, release } = gateway.getShared(ServerPool).acquire(
      {
        id,
        host: options.host ?? host.RED.settings.uiHost ?? '127.0.0.1',
        port: options.port,
        tls: createTlsOptions({ ...options, ...stores }, secrets, readTlsConfig(host.RED, options.tls)),
        authorizedDn: options.authorizedDn,
      },
      dispatchSettings,
    );
    host.onClose(release);
    servers.set(id, server);
    host.onClose(() => servers.delete(id));

    const updateStatus = (): void => {
      const { problem, url } = server.getState();
      if (problem) host.node.warn(problem);
      host.status.setError('port', problem);
      host.status.set({ level: 'ok', text: url });
    };
    host.onClose(server.watchState(updateStatus));
    updateStatus();
    return { service: server };
  },
});
