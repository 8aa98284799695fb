import { readOptions } from '../../lib/options/read';
import { catalogOptions, type CatalogOptions } from '../options';
import { Catalog, type CatalogSettings } from './catalog';

export interface Paths {
  resolveUserPath(path: string): string;
  resolveDataPath(...parts: string[]): string;
}

export function getDefaultOptions(): CatalogOptions {
  return readOptions(catalogOptions, {});
}

export function toCatalogSettings(options: CatalogOptions, paths: Paths): CatalogSettings {
  const { explore, formatsDir, queryTimeoutSeconds, memoryMegabytes, kpsTables } = options;
  return {
    explore,
    formatsDir:
      formatsDir === undefined ? paths.resolveDataPath('formats') : paths.resolveUserPath(formatsDir),
    queryTimeoutSeconds,
    memoryMegabytes,
    kpsTables: kpsTables.flatMap((aliases) => aliases.split(',')).map((alias) => alias.trim()),
  };
}

/** The directory is in lower case, as some file systems would make it. */
export function getCatalog(namespace: string, paths: Paths): Catalog {
  return Catalog.get(
    paths.resolveDataPath('streams', namespace.toLowerCase()),
    toCatalogSettings(getDefaultOptions(), paths),
  );
}
