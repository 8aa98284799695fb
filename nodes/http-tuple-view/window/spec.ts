import { GatewayError } from '../../lib/errors';

export type Policy =
  | { kind: 'count'; size: number }
  | { kind: 'time'; seconds: number }
  /** `distance` is a string to preserve its digits. */
  | { kind: 'delta'; attribute: string; distance: string }
  | { kind: 'punct' };

export type PartitionEviction =
  { kind: 'partitionCount' | 'tupleCount'; size: number } | { kind: 'partitionAge'; seconds: number };

/** A parsed SPL window clause. */
export interface WindowSpec {
  type: 'tumbling' | 'sliding';
  eviction: Policy;
  /** A sliding window without one is live. */
  trigger?: Policy | undefined;
  partitioned: boolean;
  partitionEviction?: PartitionEviction | undefined;
}

export const DEFAULT_WINDOW = 'sliding, count(100)';

const MAX_TEXT_LENGTH = 1000;
const MIN_SECONDS = 0.001;
const CLAUSE = /^([a-z]+)\s*(?:\((.*)\))?$/is;
/** An SPL literal may end in a type suffix, as `10u` and `5.0fl` do. */
const AMOUNT = /^\+?(\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})(e[+-]?\d{1,2})?(?:u[bhwl]?|[fd][wlq]|l)?$/i;

/** Parses text such as `sliding, time(60), count(5), partitioned, partitionAge(600)`. */
export function parseWindow(text: string): WindowSpec {
  if (text.length > MAX_TEXT_LENGTH)
    throw createWindowError(`A window is at most ${MAX_TEXT_LENGTH} characters long.`);
  const [first = '', ...clauses] = text
    .replace(/[;,]\s*$/, '')
    .split(/,(?![^(]*\))/)
    .map((clause) => clause.trim());
  const type = first.toLowerCase();
  if (type !== 'tumbling' && type !== 'sliding') {
    throw createWindowError(
      `A window starts with "sliding" or "tumbling" and a comma, as in "${DEFAULT_WINDOW}".`,
    );
  }

  const policies: Policy[] = [];
  const spec: Omit<WindowSpec, 'eviction'> = { type, partitioned: false };
  for (const clauseText of clauses) {
    const clause = parseClause(clauseText);
    if (spec.partitionEviction)
      throw createWindowError(`"${clauseText}" cannot follow the partition eviction policy.`);
    if (clause === 'partitioned') spec.partitioned = true;
    else if (isPartitionEviction(clause)) spec.partitionEviction = clause;
    else if (spec.partitioned) throw createWindowError(`Write "${clauseText}" before "partitioned".`);
    else policies.push(clause);
  }

  const [eviction, trigger, extra] = policies;
  if (!eviction) throw createWindowError(`The window needs an eviction policy, as in "${type}, count(100)".`);
  if (type === 'tumbling' && trigger)
    throw createWindowError('A tumbling window has one policy, and no trigger.');
  if (extra) throw createWindowError('A sliding window has an eviction policy and at most one trigger.');
  if (type === 'sliding' && policies.some(({ kind }) => kind === 'punct')) {
    throw createWindowError('Only a tumbling window takes punct().');
  }
  return { ...spec, eviction, trigger, partitioned: spec.partitioned || Boolean(spec.partitionEviction) };
}

/** The inverse of `parseWindow`. */
export function formatWindow({
  type,
  eviction,
  trigger,
  partitioned,
  partitionEviction,
}: WindowSpec): string {
  const clauses = [type, eviction, trigger, partitioned ? 'partitioned' : undefined, partitionEviction];
  return clauses
    .filter((clause) => clause !== undefined)
    .map((clause) => (typeof clause === 'string' ? clause : `${clause.kind}(${formatArguments(clause)})`))
    .join(', ');
}

function formatArguments(policy: Policy | PartitionEviction): string | number {
  if (policy.kind === 'delta') return `${policy.attribute}, ${policy.distance}`;
  if (policy.kind === 'punct') return '';
  return 'size' in policy ? policy.size : policy.seconds;
}

function isPartitionEviction(clause: Policy | PartitionEviction): clause is PartitionEviction {
  return clause.kind === 'partitionCount' || clause.kind === 'tupleCount' || clause.kind === 'partitionAge';
}

function parseClause(clauseText: string): Policy | PartitionEviction | 'partitioned' {
  const [, keyword = '', parenthesized = ''] = CLAUSE.exec(clauseText) ?? [];
  const argumentText = parenthesized.trim();
  switch (keyword.toLowerCase()) {
    case 'count':
      return { kind: 'count', size: parseSize(argumentText, clauseText) };
    case 'partitioncount':
      return { kind: 'partitionCount', size: parseSize(argumentText, clauseText) };
    case 'tuplecount':
      return { kind: 'tupleCount', size: parseSize(argumentText, clauseText) };
    case 'time':
      return { kind: 'time', seconds: parseSeconds(argumentText, clauseText) };
    case 'partitionage':
      return { kind: 'partitionAge', seconds: parseSeconds(argumentText, clauseText) };
    case 'delta':
      return parseDelta(argumentText, clauseText);
    case 'punct':
      if (argumentText !== '') throw createWindowError(`"${clauseText}" takes no argument.`);
      return { kind: 'punct' };
    case 'partitioned':
      if (argumentText !== '')
        throw createWindowError(`"${clauseText}" takes no keys; set them in partitionBy.`);
      return 'partitioned';
    default:
      throw createWindowError(
        `"${clauseText}" is not a policy. Use count(n), time(seconds), delta(attribute, d), punct(), ` +
          'partitioned, partitionCount(n), tupleCount(n) or partitionAge(seconds), with commas between.',
      );
  }
}

function parseNumberLiteral(text: string): string | undefined {
  const [, digits, exponent = ''] = AMOUNT.exec(text) ?? [];
  return digits === undefined ? undefined : digits + exponent;
}

function parseSize(argumentText: string, clauseText: string): number {
  const value = Number(parseNumberLiteral(argumentText));
  if (Number.isSafeInteger(value) && value >= 1) return value;
  throw createWindowError(`"${clauseText}" needs a whole number from 1 up, without separators.`);
}

function parseSeconds(argumentText: string, clauseText: string): number {
  const value = Number(parseNumberLiteral(argumentText));
  if (value >= MIN_SECONDS && value <= Number.MAX_SAFE_INTEGER / 1000) return value;
  throw createWindowError(
    `"${clauseText}" needs a number of seconds from ${MIN_SECONDS} up, such as 10 or 0.5.`,
  );
}

function parseDelta(argumentText: string, clauseText: string): Policy {
  const [attribute, distanceText = '', extra] = argumentText.split(',').map((part) => part.trim());
  const distance = parseNumberLiteral(distanceText);
  if (!attribute || /[()]/.test(attribute) || distance === undefined || extra !== undefined) {
    throw createWindowError(
      `"${clauseText}" needs an attribute and a distance from 0 up, as in delta(time, 60).`,
    );
  }
  return { kind: 'delta', attribute, distance };
}

function createWindowError(message: string): GatewayError {
  return new GatewayError('invalid_window', message);
}
