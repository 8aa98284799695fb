/** Formats `count` units of 10^-`digits` seconds since 1970 as ISO 8601 in UTC, without an offset. */
export function formatEpochTime(count: bigint, digits: number): string {
  const unitsPerSecond = 10n ** BigInt(digits);
  const fraction = ((count % unitsPerSecond) + unitsPerSecond) % unitsPerSecond;
  const date = new Date(Number((count - fraction) / unitsPerSecond) * 1000);
  // The timestamp converter rejects this text with an error that names the field.
  if (Number.isNaN(date.getTime())) return String(count);
  const dateTime = date.toISOString().slice(0, -'.000Z'.length);
  return fraction === 0n ? dateTime : `${dateTime}.${String(fraction).padStart(digits, '0')}`;
}
