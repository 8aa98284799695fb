/** Removes case, accents, spaces and punctuation, so that `Unit Price` equals `unit_price`. */
export function normalizeName(name: string): string {
  const letters = name
    .normalize('NFD')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
  return letters || name.trim();
}

/** Finds `name` by exact match, then ignoring case, then by `normalizeName`. Returns -1 if it is absent. */
export function indexOfName(names: readonly string[], name: string): number {
  const exactIndex = names.indexOf(name);
  if (exactIndex !== -1) return exactIndex;
  const lowerCaseName = name.toLowerCase();
  const caseInsensitiveIndex = names.findIndex(
    (candidate) => candidate.trim().toLowerCase() === lowerCaseName,
  );
  if (caseInsensitiveIndex !== -1) return caseInsensitiveIndex;
  const normalizedName = normalizeName(name);
  return names.findIndex((candidate) => normalizeName(candidate) === normalizedName);
}

/** Creates a record with a null own property for each column, even `__proto__`. Its copies share a hidden class. */
export function createNullRecord(columns: readonly { name: string }[]): Record<string, unknown> {
  return Object.fromEntries(columns.map(({ name }) => [name, null]));
}

/** Converts `Unit Price` to `unit_price`, which needs no quotes in SQL. */
export function toColumnName(text: string): string {
  return text
    .trim()
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_]/gu, '_');
}
