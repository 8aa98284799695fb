export const MEGABYTE = 1024 * 1024;

/** The maximum size of a request body, after decompression. */
export const MAX_BODY_BYTES = 16 * MEGABYTE;

/** The maximum nesting depth of any JSON document, message value or schema. */
export const MAX_DEPTH = 64;

/** How long a request may wait for capacity or for a deploy. Context brokers time out after 5 s. */
export const MAX_WAIT_MS = 4000;

/** V8's heap size limit. It is Infinity in the editor, which also loads this file. */
export const HEAP_BYTES: number =
  globalThis.process?.getBuiltinModule?.('node:v8').getHeapStatistics().heap_size_limit ?? Infinity;

export function formatBytes(bytes: number): string {
  return bytes >= MEGABYTE ? `${Math.round(bytes / MEGABYTE)} MB` : `${bytes} bytes`;
}
