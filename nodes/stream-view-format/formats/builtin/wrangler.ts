import { getErrorMessage } from '../../../lib/errors';
import { createNullRecord } from '../names';
import type { Field, ParsedRecord, StreamEvent } from '../plugin';
import { createFormatError } from '../settings';
import { PARSING_DIRECTIVES } from '../wrangler/parsing';
import { RecipeReader } from '../wrangler/recipe';
import type { Row, Step } from '../wrangler/row';
import { SHAPING_DIRECTIVES } from '../wrangler/shaping';
import { VALUE_DIRECTIVES } from '../wrangler/values';
import type { BuiltInFormat } from './format';

const DIRECTIVES = new Map(
  Object.entries({ ...PARSING_DIRECTIVES, ...VALUE_DIRECTIVES, ...SHAPING_DIRECTIVES }),
);
// CDAP's older syntax: `set column` and `set columns`.
DIRECTIVES.set('set', (args) =>
  DIRECTIVES.get(args.takeChoice(['column', 'columns']) === 'column' ? 'set-column' : 'set-headers')!(args),
);
const MAX_ROWS = 100_000;

interface LabelledStep {
  label: string;
  step: Step;
}

export const wrangler: BuiltInFormat = {
  name: 'wrangler',
  description: 'Any text, reshaped by a recipe of directives that start from the column body.',
  schema: 'fields json',
  settings: { recipe: 'The directives, each on its own line or ended by a semicolon.' },

  create({ recipe }, schema) {
    if (recipe === undefined)
      throw createFormatError(
        "The wrangler format needs the setting recipe, such as parse-as-csv :body ','.",
      );
    const steps = compileRecipe(recipe);
    const isWholeRow = schema.length === 1 && schema[0]?.name === 'fields' && schema[0].type.kind === 'json';
    const toRecord = isWholeRow
      ? (row: Row) => ({ fields: Object.fromEntries(row) })
      : createRecordConverter(schema);
    return {
      parse(event) {
        const results: (ParsedRecord | Error)[] = [];
        runSteps(steps, 0, new Map<string, unknown>().set('body', event.text), {
          event,
          results,
          toRecord,
          rowCounts: [],
        });
        return results;
      },
    };
  },
};

function compileRecipe(recipe: string): LabelledStep[] {
  const reader = new RecipeReader(recipe, [...DIRECTIVES.keys()]);
  const steps: LabelledStep[] = [];
  for (let name; (name = reader.nextDirective()) !== undefined;) {
    const label = `Directive ${steps.length + 1} (${name})`;
    try {
      const directive = DIRECTIVES.get(name);
      if (!directive)
        throw new Error(
          `There is no such directive; choose among ${[...DIRECTIVES.keys()].sort().join(', ')}.`,
        );
      steps.push({ label, step: directive(reader) });
      reader.expectEnd();
    } catch (error) {
      throw createFormatError(`${label}: ${getErrorMessage(error)}`);
    }
  }
  return steps;
}

interface EventRun {
  event: StreamEvent;
  results: (ParsedRecord | Error)[];
  toRecord: (row: Row) => ParsedRecord;
  /** By step index, the number of rows that the step has produced by splitting. */
  rowCounts: number[];
}

/** Runs the steps from `start` on `row`. A row that fails is replaced by its error, and the other rows continue. */
function runSteps(steps: LabelledStep[], start: number, row: Row, run: EventRun): void {
  for (let index = start; index < steps.length; index++) {
    const { label, step } = steps[index]!;
    let rows: Row[] | void;
    try {
      rows = step(row, run.event);
    } catch (error) {
      return void run.results.push(new Error(`${label}: ${getErrorMessage(error)}`));
    }
    if (!rows) continue;
    if (rows.length === 1) {
      row = rows[0]!;
      continue;
    }
    run.rowCounts[index] = (run.rowCounts[index] ?? 0) + rows.length;
    if (run.rowCounts[index]! > MAX_ROWS)
      throw new Error(`${label}: One event produces more than 100,000 rows.`);
    for (const next of rows) runSteps(steps, index + 1, next, run);
    return;
  }
  run.results.push(run.toRecord(row));
}

/** Converts empty text to null in non-string columns, and a midnight timestamp to a date in date columns. */
function createRecordConverter(schema: readonly Field[]): (row: Row) => ParsedRecord {
  const template = createNullRecord(schema);
  return (row) => {
    const record = { ...template };
    let isComplete = true;
    for (const { name, type } of schema) {
      let value = row.get(name);
      if (value === '' && type.kind !== 'string') value = null;
      else if (type.kind === 'date' && typeof value === 'string') value = value.replace(/T00:00:00Z$/, '');
      record[name] = value;
      isComplete &&= value !== undefined;
    }
    // The row parser searches the other columns for a missing one in a different case.
    return isComplete ? record : { ...Object.fromEntries(row), ...record };
  };
}
