import { GatewayError } from '../lib/errors';
import { defineNode } from '../lib/red/define-node';
import type { Status, Translate } from '../lib/status';
import { MessageHandler } from './message-handler';

import { storeOptions } from './options';

import type { Store } from './store/store';
import { ChangeSender } from './watch';

export default defineNode({
  type: 'kps-store',
  options: storeOptions,
  start(host, options) {
    // A template names its own tables.
    if (!options.table && options.operation !== 'select')
      throw new GatewayError('invalid_input', 'Option "table" is required.');
    const store = options.table ? host.getConfigService<Store>(options.table, 'kps-table') : undefined;

    if (store) {
      const { observers } = store.connection;

      const updateStatus = (): void => host.status.set(() => getStatus(store, host.text));
      observers.add(updateStatus);
      if (options.operation === 'watch') {
        const producer = host.createProducer();
        const sender = new ChangeSender(
          store,
          (msg) => host.send(producer.tagForRedelivery(msg)),
          (error) => host.reportError(error),
        );
        host.onClose(() => sender.close());
      }
      host.onClose(async () => {
        await store.flushWrites();
        observers.delete(updateStatus);
      });
      updateStatus();
      if (['put', 'create', 'delete', 'mirror'].includes(options.operation))
        host.setDestination(`kps:${store.database.url ?? ''}:${store.table.name}`, (msg, send) => send(msg));
    }

    const handler = new MessageHandler(store, options, {
      backlog: host.createBacklog({ lowLatency: store?.database.kind === 'file' }),
      producer: host.createProducer(),
      clone: (msg) => host.RED.util.cloneMessage(msg),
    });
    host.onClose(() => handler.close());
    return { input: (msg, send) => handler.handle(msg, send) };
  },
});

function getStatus({ connection: { state }, hiddenProperties }: Store, text: Translate): Status {
  switch (state.phase) {
    case 'opening':
      return { level: 'busy', text: text('status.opening') };
    case 'rewriting':
      return { level: 'busy', text: text('status.rewriting', { done: state.done, total: state.total }) };
    case 'ready': {
      const rowCount = text('status.rows', { count: state.rowCount });
      if (hiddenProperties.length === 0) return { level: 'ok', text: rowCount };
      const names = hiddenProperties.map(({ name }) => name).join(', ');
      return { level: 'warning', text: `${rowCount} · ${text('status.hidden', { names })}` };
    }
    case 'failed':
      return { level: 'error', text: state.errorMessage };
  }
}
