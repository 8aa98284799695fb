/** The directives that rename or remove columns, and those that remove rows. */
import { toColumnName } from '../names';
import { compileRegex } from '../../../lib/regex';
import { compileExpression } from './expression';
import { isTrue } from './operators';
import { getCell, type Directive, type Row, type Step, toText } from './row';
import type { RecipeReader } from './recipe';

export const SHAPING_DIRECTIVES: Record<string, Directive> = {
  'set-headers'(args) {
    const names = args.takeColumns();
    return (row) => {
      const renamed = renameColumns(row, (name, index) => names[index] ?? name);
      for (let index = row.size; index < names.length; index++) renamed.set(names[index]!, null);
      return [renamed];
    };
  },

  rename(args) {
    const [from, to] = [args.takeColumn(), args.takeColumn()];
    return (row) => {
      getCell(row, from);
      return [renameColumns(row, (name) => (name === from ? to : name))];
    };
  },

  'cleanse-column-names': () => (row) => [renameColumns(row, toColumnName)],

  copy(args) {
    const [from, to, overwrite] = [args.takeColumn(), args.takeColumn(), args.takeBoolean(false)];
    return (row) => {
      if (row.has(to) && !overwrite) throw new Error(`The column "${to}" exists; add true to overwrite it.`);
      row.set(to, getCell(row, from));
    };
  },

  drop(args) {
    const names = args.takeColumns();
    return (row) => names.forEach((name) => row.delete(name));
  },

  keep(args) {
    const names = args.takeColumns();
    return (row) => [new Map([...row].filter(([name]) => names.includes(name)))];
  },

  'filter-row': (args) => createConditionFilter(args.takeExpression(), args.takeBoolean(true)),
  'filter-row-if-true': (args) => createConditionFilter(args.takeExpression(), true),
  'filter-row-if-false': (args) => createConditionFilter(args.takeExpression(), false),

  'filter-by-regex': (args) =>
    createRegexFilter(args, args.takeChoice(['if-matched', 'if-not-matched']) === 'if-matched'),
  'filter-row-if-matched': (args) => createRegexFilter(args, true),
  'filter-row-if-not-matched': (args) => createRegexFilter(args, false),

  'filter-rows-on'(args) {
    const kind = args.takeChoice([
      'condition-true',
      'condition-false',
      'regex-match',
      'regex-not-match',
      'empty-or-null-columns',
    ]);
    if (kind.startsWith('condition'))
      return createConditionFilter(args.takeExpression(), kind === 'condition-true');
    if (kind.startsWith('regex')) return createRegexFilter(args, kind === 'regex-match');
    const names = args.takeColumns();
    return (row) => (names.some((name) => !toText(getCell(row, name))?.trim()) ? [] : undefined);
  },

  'send-to-error'(args) {
    // CDAP's name for a metric may precede the reason. Without braces, both follow the condition directly.
    const [, condition = '', inlineReason] = UNBRACED_ARGUMENTS.exec(args.takeExpression().trim()) ?? [];
    const test = compileExpression(condition);
    args.takeWord();
    const reason = inlineReason?.slice(1, -1) ?? args.takeOptionalText() ?? `The row meets ${condition}.`;
    return (row) => {
      if (isTrue(test(row))) throw new Error(reason);
    };
  },
};

/** A word or a string that follows a complete operand, and not an operator, is no part of the condition. */
const AFTER_OPERAND = String.raw`(?<=[\w)\]'"])(?<!\b(?:and|or|not|eq|ne|lt|le|gt|ge|div|mod|empty))\s+`;
const UNBRACED_ARGUMENTS = new RegExp(
  String.raw`^(.*?)(?:${AFTER_OPERAND}(?!(?:and|or|eq|ne|lt|le|gt|ge|div|mod)\b)[A-Za-z_][\w-]*)?(?:${AFTER_OPERAND}('[^']*'|"[^"]*"))?$`,
  's',
);

/** The step removes the rows for which `condition` equals `removeWhen`. */
function createConditionFilter(condition: string, removeWhen: boolean): Step {
  const test = compileExpression(condition);
  return (row) => (isTrue(test(row)) === removeWhen ? [] : undefined);
}

function createRegexFilter(args: RecipeReader, removeWhen: boolean): Step {
  const column = args.takeColumn();
  const regex = compileRegex(args.takeText(), { fullMatch: true });
  return (row) => {
    const text = toText(getCell(row, column));
    return (text !== null && regex.test(text)) === removeWhen ? [] : undefined;
  };
}

function renameColumns(row: Row, getName: (name: string, position: number) => string): Row {
  const renamed: Row = new Map();
  for (const [oldName, value] of row) {
    const name = getName(oldName, renamed.size);
    const { size } = renamed;
    if (renamed.set(name, value).size === size) throw new Error(`Two columns would be named "${name}".`);
  }
  return renamed;
}
