import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError } from '../../lib/errors';
import { type KeyedTable, keyedTables } from '../../lib/storage/keyed-tables';
import type { EngineProcess } from './engine-process';
import type { Spool } from './spool';

/** Keeps the engine's copies of keyed stores as fresh as each query needs them. */
export class KeyedCopies {
  readonly #copiedVersions = new WeakMap<EngineProcess, Map<string, string>>();
  readonly #mutex = new Semaphore();

  constructor(private readonly spool: Spool) {}

  /** Returns the names under `kps.` that the statement may read. */
  async prepare(engine: EngineProcess, sql: string, allowedAliases: readonly string[]): Promise<string[]> {
    if (allowedAliases.length === 0 || !/kps/i.test(sql)) return [];
    const usedNames = await engine.call('listKeyedTables', sql);
    const aliases = allowedAliases.filter((alias) => usedNames.includes(alias.toLowerCase()));
    for (const alias of aliases) await this.#mutex.run(() => this.#refresh(engine, alias));
    return aliases.map((alias) => alias.toLowerCase());
  }

  async #refresh(engine: EngineProcess, alias: string): Promise<void> {
    const table = keyedTables.get(alias);
    if (!table) throw new GatewayError('unknown_table', `No deployed kps-table has the alias "${alias}".`);
    const name = alias.toLowerCase();
    const revision = table.getRevision();
    const version = `${engine.generation} ${alias} ${revision}`;
    const versions = this.#copiedVersions.getOrInsertComputed(engine, () => new Map());
    if (revision !== undefined && versions.get(name) === version) return;
    await this.spool.withFile(serializeRows(table), (path) =>
      engine.call('copyKeyedTable', name, table.fields, path),
    );
    versions.set(name, version);
  }
}

async function* serializeRows(table: KeyedTable): AsyncGenerator<string> {
  for await (const rows of table.scan()) yield rows.map((row) => `${row}\n`).join('');
}
