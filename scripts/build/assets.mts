import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Entry } from './entries.mts';

/** Node-RED has one message catalog per entry, so each includes the shared strings under `common`. */
export function copyMessageCatalogs({ type, outputDirectory: output, baseName: stem }: Entry): void {
  for (const language of readdirSync('locales')) {
    const source = join('locales', language);
    const target = join(output, 'locales', language);
    const readCatalog = (name: string): object =>
      JSON.parse(readFileSync(join(source, `${name}.json`), 'utf8'));
    if (!existsSync(join(source, `${type}.json`))) continue;
    mkdirSync(target, { recursive: true });
    writeFileSync(
      join(target, `${stem}.json`),
      JSON.stringify({ common: readCatalog('common'), ...readCatalog(type) }),
    );
    const help = join(source, `${type}.html`);
    if (existsSync(help)) cpSync(help, join(target, `${stem}.html`));
  }
}

export function copyIcon({ type, outputDirectory: output }: Entry): void {
  const icon = join('icons', `${type}.svg`);
  if (existsSync(icon)) cpSync(icon, join(output, icon));
}
