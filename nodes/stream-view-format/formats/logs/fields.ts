const MONTHS = new Map(
  'jan feb mar apr may jun jul aug sep oct nov dec'
    .split(' ')
    .map((name, index) => [name, String(index + 1).padStart(2, '0')]),
);

/** Converts `Feb` to `02`. */
export function getMonthDigits(name: string): string | undefined {
  return MONTHS.get(name.toLowerCase());
}

const HTTP_TIME = /^\d\d\/[A-Za-z]{3}\/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}$/;

/** A fast path for the access log time format. Returns other text unchanged, for the timestamp converter. */
export function toIsoFromHttpTime(text: string): string {
  const month = HTTP_TIME.test(text) ? getMonthDigits(text.slice(3, 6)) : undefined;
  if (month === undefined) return text;
  return `${text.slice(7, 11)}-${month}-${text.slice(0, 2)}T${text.slice(12, 20)}${text.slice(21, 24)}:${text.slice(24)}`;
}

/** Logs write a hyphen for a field that has no value, which a word processor turns into an en dash. */
export function nullIfHyphen(field: string | undefined): string | null {
  return field === undefined || field === '-' || field === '\u2013' ? null : field;
}
