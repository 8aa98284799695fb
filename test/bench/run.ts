// Each `*.bench.ts` here exports `default async (report)`. Arguments pick files by a part of their name.
import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';

const formatNumber = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

/**
 * Prints one row. `ours`, `baseline` and `bare` (the limit with no product in the way) share `unit`.
 * The ratio is ours over baseline; give `atLeast` or `atMost` as its goal. `against` names the baseline.
 */
function report({ work, unit, ours, baseline, against = '', bare, atLeast, atMost }) {
  const ratio = baseline === undefined ? undefined : ours / baseline;
  const comparedValue = ratio ?? ours;
  const suffix = ratio === undefined ? ` ${unit}` : 'x';
  const goal = atLeast ? `≥ ${atLeast}${suffix}` : atMost ? `≤ ${atMost}${suffix}` : '';
  const missed = comparedValue < (atLeast ?? -Infinity) || comparedValue > (atMost ?? Infinity);
  const cells = [
    work,
    `${formatNumber(ours)} ${unit}`,
    baseline === undefined ? '' : `${formatNumber(baseline)} (${against})`,
    bare === undefined ? '' : formatNumber(bare),
    ratio === undefined ? '' : `${formatNumber(ratio)}x`,
    goal + (missed ? ', missed' : ''),
  ];
  console.log(`| ${cells.join(' | ')} |`);
}

async function main(filters) {
  console.log(`${cpus().length} × ${cpus()[0].model}, Node.js ${process.version}`);
  const files = readdirSync(__dirname).filter((name) => name.endsWith('.bench.ts'));
  for (const file of files.filter(
    (name) => filters.length === 0 || filters.some((filter) => name.includes(filter)),
  )) {
    console.log(`\n### ${file.replace('.bench.ts', '')}\n`);
    console.log('| Work | Datagate | Baseline | Bare limit | Ratio | Goal |\n|---|---|---|---|---|---|');
    await require(`./${file}`).default(report);
  }
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exit(1);
});
