import { type Fields, isRecord } from '../../lib/json/objects';
import { lazy } from '../../lib/lazy';
import type { FixedStep, ForkStep, Path, Step } from './steps';

const loadJsonPath = lazy(() => (require('jsonpath-plus') as typeof import('jsonpath-plus')).JSONPath);

/** jsonpath-plus selectors for the current value, and for no value. */
const SELF = '$';
const NO_MATCH = "'";
/** Keys that need no quoting, and that no array or string has. */
const PLAIN_KEY = /^(?!length$)[a-z_]\w*$/i;

/** Passed to `evaluateScript` as the jsonpath-plus sandbox. The library sets `_$_v` to the current value. */
interface Sandbox {
  path: Path;
  root: unknown;
  _$_v?: unknown;
}

const expressions = new WeakMap<Path, string>();

/** Returns every value that `path` matches, in document order. The result may be an array of the document itself. */
export function selectAll(path: Path, value: unknown, root = value): unknown[] {
  const pickIndex = path.findIndex(({ kind }) => kind === 'pick');
  const pick = path[pickIndex];
  if (pick?.kind === 'pick') {
    const suffix = path.slice(pickIndex + 1);
    return selectAll(path.slice(0, pickIndex), value, root)
      .filter(isRecord)
      .flatMap((record) => selectAll(suffix, pickKeys(record, pick.keys), root));
  }
  if (path.at(-1)?.kind === 'all') {
    // Returning the array saves one result object for each element.
    const [parent, ...others] = evaluate(path.slice(0, -1), value, root);
    if (others.length === 0 && Array.isArray(parent)) return parent;
  }
  return evaluate(path, value, root);
}

/** Returns the value that `steps` match, or undefined. */
export function selectOne(steps: readonly FixedStep[], value: unknown): unknown {
  return selectAll(steps, value)[0];
}

/** Returns the matches of `step`, each with the index or key that identifies its record. */
export function selectEntries(step: ForkStep, value: unknown, root: unknown): [number | string, unknown][] {
  const isArray = Array.isArray(value);
  if (step.kind === 'descend' || (isArray && step.kind === 'all'))
    return [...selectAll([step], value, root).entries()];
  const keys = evaluate([step], value, root, 'parentProperty') as (string | null)[];
  return keys.map((key) =>
    key === null ? ['', value] : [isArray ? Number(key) : key, (value as Fields)[key]],
  );
}

/** In Jayway's dialect `['a','b']` is one object with both keys. jsonpath-plus has no such projection. */
function pickKeys(record: Fields, keys: string[]): Fields {
  return Object.fromEntries(keys.map((key) => [key, selectOne([{ kind: 'key', key }], record) ?? null]));
}

function evaluate(
  path: Path,
  json: unknown,
  root: unknown,
  resultType: 'value' | 'parentProperty' = 'value',
): unknown[] {
  if (path.length === 0) return json === undefined ? [] : [json];
  if (typeof json !== 'object' || json === null) return [];
  const expression = expressions.getOrInsertComputed(path, toExpression);
  const sandbox = { path, root } satisfies Sandbox;
  return loadJsonPath()({ path: expression, json, sandbox, resultType, eval: evaluateScript }) as unknown[];
}

/** Refers to every step but a plain key by its index, so that jsonpath-plus never parses a user's text. */
function toExpression(path: Path): string {
  const segments = path.map((step, index) =>
    step.kind === 'key' && PLAIN_KEY.test(step.key) ? `.${step.key}` : `[(selector ${index})]`,
  );
  return `$${segments.join('')}`;
}

/** Called by jsonpath-plus in place of its JavaScript evaluator. `script` is `(selector N)` or `filter N`. */
function evaluateScript(script: string, sandbox: object): string | boolean {
  const { path, root, _$_v: value } = sandbox as Sandbox;
  const stepIndex = Number.parseInt(script.slice(script.indexOf(' ')), 10);
  const step = path[stepIndex]!;
  if (step.kind !== 'filter') return toSelector(step, value);
  const matchesFilter = (): boolean =>
    step.predicate((anchor, operand) => selectAll(operand, anchor === '@' ? value : root, root));
  // `..` visits an object in an array too, which would otherwise match twice.
  if (script.includes('filter')) return !(step.followsDescend && isRecord(value)) && matchesFilter();
  if (Array.isArray(value)) return `?(filter ${stepIndex})`;
  // In Jayway's dialect a filter on an object tests the object, not its members.
  return isRecord(value) && matchesFilter() ? SELF : NO_MATCH;
}

/** Translates `step` to the jsonpath-plus selector for `value`. A key matches only in an object, an index only in an array. */
function toSelector(step: Step, value: unknown): string {
  if (step.kind === 'all' || step.kind === 'descend') return step.text;
  if (step.kind === 'key') return isRecord(value) ? `'${step.key.replace(/['\\]/g, '\\$&')}'` : NO_MATCH;
  if (!Array.isArray(value)) return NO_MATCH;
  if (step.kind === 'slice') return `${step.from ?? ''}:${step.to ?? ''}`;
  const indexes = step.kind === 'indexes' ? step.indexes : step.kind === 'index' ? [step.index] : [];
  return indexes.map((index) => (index < 0 ? index + value.length : index)).join(',');
}
