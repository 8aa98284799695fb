import { GatewayError } from '../../lib/errors';
import type { Storage } from '../storage/storage';
import { isSameDefinition, type StoreMetadata } from './metadata';
import { parseMetadata } from './stored-metadata';

/** The latest metadata of an open store that this process has read or written. */
export class MetadataCache {
  #text: string | undefined;
  #activeRead: Promise<unknown> = Promise.resolve();
  #nextRead: Promise<StoreMetadata> | undefined;

  constructor(
    private readonly storage: Storage,
    public current: StoreMetadata,
    private readonly onChange: () => void,
  ) {}

  /** Parses stored metadata. Throws if another process has changed the Type. */
  parse(text: string | undefined): StoreMetadata {
    if (text !== undefined && text === this.#text) return this.current;
    const metadata = parseMetadata(text);
    const { definition, keyId } = this.current;
    if (isSameDefinition(metadata.definition, definition) && metadata.keyId === keyId) return metadata;
    throw new GatewayError(
      'type_changed',
      'Another Node-RED has changed the Type or encryption key of this store; deploy the same table here.',
    );
  }

  set(metadata: StoreMetadata, text: string | undefined): void {
    if (text === this.#text) return;
    this.current = metadata;
    this.#text = text;
    this.onChange();
  }

  /** Returns metadata that is read after this call. Calls during one read share the next. */
  refresh(): Promise<StoreMetadata> {
    if (this.#nextRead) return this.#nextRead;
    const read = this.#activeRead.then(async () => {
      this.#nextRead = undefined;
      const cached = this.current;
      const text = await this.storage.readMetadata();
      const metadata = this.parse(text);
      // A commit of this process may have finished while the response was in transit.
      if (this.current === cached) this.set(metadata, text);
      return metadata;
    });
    this.#activeRead = read.catch(() => undefined);
    return (this.#nextRead = read);
  }
}
