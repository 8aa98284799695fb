/** Defers `load` to the first call, and caches its result but not an exception. */
export function lazy<T>(load: () => T): () => T {
  let value: T | undefined;
  return () => (value ??= load());
}
