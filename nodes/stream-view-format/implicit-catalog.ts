import { getErrorMessage } from '../lib/errors';

export interface MountedRoutes {
  unmount?(): Promise<void>;
  error: string | undefined;
}

/** A node whose `catalog` option is blank. */
interface CatalogUser {
  mountRoutes(): MountedRoutes;
  /** Whether the flow has a stream-catalog for the namespace. If that fails to start, its data must stay unserved. */
  isConfigured(): boolean;
  showError(text: string | undefined): void;
}

/** Serves the namespace `default` while some node uses it and no stream-catalog is configured for it. */
export class ImplicitCatalog {
  readonly #users = new Set<CatalogUser>();
  #mounted: MountedRoutes | undefined;
  #isSuspended = false;

  /** Returns the function that removes the user. */
  addUser(user: CatalogUser): () => Promise<void> | undefined {
    this.#users.add(user);
    this.updateRoutes();
    return () => {
      this.#users.delete(user);
      return this.#users.size === 0 ? this.#unmount() : undefined;
    };
  }

  /** Frees the paths at once for a configured catalog, until the returned function is called. */
  suspend(): () => void {
    this.#isSuspended = true;
    this.updateRoutes();
    return () => (this.#isSuspended = false);
  }

  /** Call it after each deploy: a partial one may remove the configured catalog and restart no user. */
  readonly updateRoutes = (): void => {
    const [firstUser] = this.#users;
    try {
      if (firstUser && !this.#isSuspended && !firstUser.isConfigured())
        this.#mounted ??= firstUser.mountRoutes();
      else void this.#unmount();
    } catch (error) {
      this.#mounted = { error: getErrorMessage(error) };
    }
    for (const user of this.#users) user.showError(this.#mounted?.error);
  };

  #unmount(): Promise<void> | undefined {
    const mounted = this.#mounted;
    this.#mounted = undefined;
    return mounted?.unmount?.();
  }
}
