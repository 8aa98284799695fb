import { startNodeRed } from '../support/node-red';
import { getResidentMegabytes } from '../support/resources';

const RUNS = 9;

const getMedian = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Node-RED with no flows, with the package and without it, in turns. */
export default async function (report) {
  const starts: any[][] = [[], []];
  for (let run = 0; run < 2 * RUNS; run++) {
    const startTime = performance.now();
    const red = await startNodeRed({ installed: run % 2 === 0, execArgv: ['--expose-gc'] });
    const ms = performance.now() - startTime;
    await red.evaluate(() => globalThis.gc?.());
    starts[run % 2].push({ ms, MB: getResidentMegabytes(red.process.pid) });
    await red.stop();
  }
  for (const [unit, label, atMost] of [
    ['ms', 'Start time', 200],
    ['MB', 'Resident memory', 15],
  ] as const) {
    const [installed, absent] = starts.map((samples) => getMedian(samples.map((start) => start[unit])));
    report({
      work: `${label} added by the package, installed but unused`,
      unit,
      ours: installed - absent,
      atMost,
    });
  }
}
