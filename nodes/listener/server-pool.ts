import { hash } from 'node:crypto';
import type { DispatchSettings } from '../lib/http/dispatch';
import { SharedResourceRegistry } from '../lib/storage/resource-registry';
import { ListenerServer, type ServerSettings } from './server';

/** Reuses a running server whose settings are unchanged, so that a redeploy closes no connection. */
export class ServerPool {
  readonly #servers = new Map<string, ListenerServer>();
  readonly #registry = new SharedResourceRegistry<{ key: string; server: ListenerServer }>(
    ({ key, server }) => {
      this.#servers.delete(key);
      return server.close();
    },
  );

  acquire(
    settings: ServerSettings,
    dispatch: DispatchSettings,
  ): { server: ListenerServer; release: () => Promise<void> } {
    const key = hash('sha256', JSON.stringify(settings));
    const server = this.#servers.getOrInsertComputed(key, () => new ListenerServer(settings, dispatch));
    const lease = this.#registry.acquire(key, () => ({ key, server: server.listen() }));
    return { server, release: () => lease.release() };
  }
}
