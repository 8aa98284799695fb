/** How much of a stream is kept. Infinity is no limit. */
export interface Retention {
  ttlSeconds: number;
  maxMegabytes: number;
}

export const RETENTION_LIMITS = ['ttlSeconds', 'maxMegabytes'] as const;

/**
 * Returns the limits in effect, given those that REST has set and the options of the stream's append nodes. The
 * largest value wins, since it loses nothing. A node's blank option is Infinity, but does not override REST.
 */
export function resolveRetention(rest: Partial<Retention>, nodes: readonly Retention[]): Retention {
  const resolveLimit = (name: keyof Retention): number => {
    const values = nodes.map((node) => node[name]);
    if (rest[name] !== undefined) return Math.max(rest[name], ...values.filter(Number.isFinite));
    return values.length === 0 ? Infinity : Math.max(...values);
  };
  return { ttlSeconds: resolveLimit('ttlSeconds'), maxMegabytes: resolveLimit('maxMegabytes') };
}
