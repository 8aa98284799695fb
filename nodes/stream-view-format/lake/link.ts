import { GatewayError } from '../../lib/errors';
import type { Catalog } from '../engine/catalog';
import { assertExploreEnabled, type LakeStatus } from '../protocol';
import type { Lake } from './lake';
import type { TrinoRunner } from './trino/runner';

/** Connects the engine to the lake, and loads the rest of this directory only if the catalog has a lake. */
export class LakeLink {
  #lake: Lake | undefined;

  constructor(private readonly catalog: Catalog) {
    this.applySettings();
  }

  getStatus(): LakeStatus {
    return {
      problem: this.#lake?.errorMessage,
      publishedSequences: this.#lake?.getPublishedSequences() ?? new Map(),
    };
  }

  get trino(): TrinoRunner {
    assertExploreEnabled(this.catalog.settings);
    const runner = this.#lake?.runner;
    if (runner) return runner;
    throw new GatewayError(
      'trino_not_configured',
      'The engine "trino" needs "trinoUrl" to be set in the stream-catalog.',
    );
  }

  /** Called when the catalog's settings have changed. */
  applySettings(): void {
    const { catalog } = this;
    const { lake: settings } = catalog.settings;
    if (!settings && !this.#lake) return;
    const lake = (this.#lake ??= new (require('./lake') as typeof import('./lake')).Lake(catalog));
    lake.configure(settings);
  }
}
