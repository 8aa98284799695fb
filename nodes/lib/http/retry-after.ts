/** Converts a `Retry-After` header, in seconds or as an HTTP date, to a delay in milliseconds. */
export function parseRetryAfter(
  value: string | undefined,
  dateHeader: string | undefined,
): number | undefined {
  if (value === undefined) return undefined;
  if (/^\d+(?:\.\d+)?$/.test(value.trim())) return Number(value) * 1000;
  // Relative to the server's clock, which may differ from the local one.
  const delayMs = parseHttpDate(value) - (parseHttpDate(dateHeader ?? '') || Date.now());
  return Number.isNaN(delayMs) ? undefined : Math.max(0, delayMs);
}

/** The asctime form, `Sun Nov  6 08:49:37 1994`, names no zone but is in UTC. */
function parseHttpDate(text: string): number {
  return Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text);
}
