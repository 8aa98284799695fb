import {
  formatCell,
  type Column,
  type ServerInfo,
  request,
  requestJson,
  getProxyPath,
} from '../../lib/editor';
import { type Fields, getOwn } from '../../lib/json/objects';

const PAGE_ROWS = 25;

/** The response of `GET /api/kps`. */
interface Schema {
  aliases: { alias: string; identity: string }[];
  types: { identity: string; properties: Record<string, string> }[];
  stores: { identity: string; typeId: string; config: { key: string } }[];
}

export interface Page {
  rows: Fields[];
  /** The cursor of the next page, if there is one. */
  next: string | null;
  /** Known only on the first page of a list that is not filtered. */
  total: number | undefined;
}

/** A row and its ETag. */
export interface Version {
  row: Fields;
  tag: string;
}

export async function listStores(server: ServerInfo): Promise<Store[]> {
  const root = getProxyPath(server.id, '/api/kps');
  const { aliases, types, stores } = await requestJson<Schema>(root);
  return stores.map(({ identity, typeId, config }) => {
    const alias = aliases.find((entry) => entry.identity === identity)?.alias;
    const properties = Object.entries(types.find((entry) => entry.identity === typeId)?.properties ?? {});
    const columns = properties.map(([name, type]) => ({ name, type: type.replace(/java\.\w+\./g, '') }));
    return new Store(identity, server, `${root}/${alias}`, config.key, columns);
  });
}

/** One store's REST routes. */
export class Store {
  constructor(
    readonly name: string,
    readonly server: ServerInfo,
    readonly path: string,
    readonly key: string,
    readonly columns: Column[],
  ) {}

  getId(row: Fields): string {
    return formatCell(getOwn(row, this.key));
  }

  async fetchPage(parameters: Record<string, string>, cursor = ''): Promise<Page> {
    const response = await request(
      `${this.path}?${new URLSearchParams({ ...parameters, limit: String(PAGE_ROWS), cursor })}`,
    );
    const [total] = /\d+$/.exec(response.header('Content-Range') ?? '') ?? [];
    return {
      rows: response.json(),
      next: response.header('X-Next-Cursor'),
      total: total ? Number(total) : undefined,
    };
  }

  async fetchCsv(parameters: Record<string, string>): Promise<string> {
    return (await request(`${this.path}?${new URLSearchParams({ ...parameters, $format: 'csv' })}`)).text;
  }

  async read(row: Fields): Promise<Version> {
    const response = await request(this.#getRowPath(row));
    // A proxy that compresses the response makes the ETag weak.
    return { row: response.json(), tag: (response.header('ETag') ?? '').replace(/^W\//, '') };
  }

  async create(row: Fields): Promise<void> {
    await request(this.path, { json: row });
  }

  /** Rejects if the row has changed since it was read. */
  async update({ row, tag }: Version, changes: Fields): Promise<void> {
    await request(this.#getRowPath(row), { method: 'PUT', json: changes, headers: { 'If-Match': tag } });
  }

  async delete(row: Fields): Promise<void> {
    await request(this.#getRowPath(row), { method: 'DELETE' });
  }

  #getRowPath(row: Fields): string {
    return `${this.path}/${encodeURIComponent(this.getId(row))}`;
  }
}
