// DuckDB truncates a TIMESTAMPTZ through ICU's calendar, 4 to 20 times slower than a TIMESTAMP. The time zone here is
// always UTC, where both give the same result. These macros shadow the built-in functions and avoid the calendar.

/** A macro's typed overload also captures every type that casts to it, so each of these needs its own. */
const OTHER_TIME_TYPES = ['TIMESTAMP', 'TIMESTAMP_S', 'TIMESTAMP_MS', 'TIMESTAMP_NS', 'DATE'];
/** Where `time_bucket` starts counting: Monday, 3 January 2000. */
const BUCKET_ORIGIN_US = 946_857_600_000_000;

const formatUtcCall = (name: string): string =>
  `epoch_us(system.main.${name}(unit, make_timestamp(epoch_us(value))))`;

/** A bucket without months has a fixed width, so it takes only integer arithmetic. */
function formatBucketStart(): string {
  const width = 'epoch_us(unit::INTERVAL)';
  return `CASE WHEN year(unit::INTERVAL) = 0 AND month(unit::INTERVAL) = 0 AND ${width} > 0
    THEN epoch_us(value) - ((epoch_us(value) - ${BUCKET_ORIGIN_US}) % ${width} + ${width}) % ${width}
    ELSE ${formatUtcCall('time_bucket')} END`;
}

/** `microseconds` is the SQL for the result from `unit` and a TIMESTAMPTZ `value`. */
function defineMacro(name: string, microseconds: string, otherOverloads: string[] = []): string {
  const builtIn = `system.main.${name}`;
  const overloads = [
    // `epoch_us` gives NULL for infinity, which truncates to itself.
    `(unit, value TIMESTAMPTZ) AS coalesce(make_timestamptz(${microseconds}), CASE WHEN unit IS NOT NULL THEN value END)`,
    ...OTHER_TIME_TYPES.map((type) => `(unit, value ${type}) AS ${builtIn}(unit, value)`),
    ...['unit, value', ...otherOverloads].map((parameters) => `(${parameters}) AS ${builtIn}(${parameters})`),
  ];
  return `CREATE MACRO ${name}${overloads.join()}`;
}

export const TIME_MACROS = [
  defineMacro('date_trunc', formatUtcCall('date_trunc')),
  defineMacro('time_bucket', formatBucketStart(), ['unit, value, origin']),
].join(';');
