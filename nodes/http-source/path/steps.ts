/** Evaluates a filter operand: from the current `item` if `anchor` is `@`, else from the document root. */
export type OperandResolver = (anchor: '@' | '$', path: Path) => unknown[];

export type Predicate = (resolve: OperandResolver) => boolean;

/** Matches at most one value. */
export type FixedStep =
  { kind: 'key'; key: string } | { kind: 'index'; index: number } | { kind: 'pick'; keys: string[] };

/** Matches any number of values. `text` is the step's source text, by which two steps are compared. */
export type ForkStep = { text: string } & (
  | { kind: 'all' }
  | { kind: 'descend' }
  | { kind: 'indexes'; indexes: number[] }
  | { kind: 'slice'; from: number | undefined; to: number | undefined }
  | { kind: 'filter'; predicate: Predicate; followsDescend: boolean }
);

export type Step = FixedStep | ForkStep;
export type Path = readonly Step[];

export const ALL: ForkStep = { kind: 'all', text: '*' };

export function isFork(step: Step): step is ForkStep {
  return 'text' in step;
}

/** Returns the steps before the first fork. */
export function getFixedPrefix(path: Path): FixedStep[] {
  const forkIndex = path.findIndex(isFork);
  return path.slice(0, forkIndex === -1 ? undefined : forkIndex) as FixedStep[];
}

/** Appends `key` to the JSONPath `path`, in quotes if it needs them. */
export function appendPathKey(path: string, key: string): string {
  return /^[a-z_]\w*$/i.test(key) ? `${path}.${key}` : `${path}['${key.replace(/['\\]/g, '\\$&')}']`;
}
