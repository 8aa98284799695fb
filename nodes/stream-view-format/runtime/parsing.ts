// Events as records, for the messages that nodes send. The formats run in Node-RED's own parser pool.
import { LRUCache } from 'lru-cache';
import type { FormatSpec, ResolvedFormat } from '../formats/resolve';
import type { BlockLimits } from '../log/event-block';
import type { Catalog } from './catalog';
import { resolveStorableFormat } from './view-definitions';

/** Small enough that turning a page into messages does not block Node-RED, even if events hold many records. */
export const PAGE_LIMITS: BlockLimits = { maxEvents: 1000, maxBytes: 128 * 1024 };

/** A format given in full, or that of a view; without `view`, of the stream's default view. */
export type FormatChoice = { format: FormatSpec } | { stream: string; view: string | undefined };

/** Resolving may compile a pattern, which is too slow for every message. A plugin is looked up each time. */
const builtInFormats = new LRUCache<string, ResolvedFormat>({ max: 200 });

export async function resolveFormatChoice(catalog: Catalog, choice: FormatChoice): Promise<ResolvedFormat> {
  if ('format' in choice) {
    const key = JSON.stringify(choice.format);
    const format =
      builtInFormats.get(key) ?? resolveStorableFormat(choice.format, catalog.settings.formatsDir);
    if (format.directory === undefined) builtInFormats.set(key, format);
    return format;
  }
  return catalog.withStorage(async ({ registry }) => {
    catalog.declarations.assertApplied(choice.stream, choice.view);
    const stream = registry.getStream(choice.stream);
    await registry.refreshFormat(stream, stream.getView(choice.view));
    return stream.getView(choice.view).format;
  });
}
