// Each `*.cases.ts` here exports `default async (casesDirectory, check)`, and calls `await check(name, assertions)`.
import { existsSync, readdirSync } from 'node:fs';
import { resolve } from 'node:path';

async function main([directory, only = '']) {
  const cases = resolve(process.env.INIT_CWD ?? '.', directory ?? '');
  if (!directory || !existsSync(cases))
    throw new Error('Usage: npm run conformance -- CASES_DIRECTORY [SUITE]');
  const totals = { passed: 0, failed: 0 };
  const check = async (name, assertions) => {
    try {
      await assertions();
      totals.passed++;
      console.log(`  ok    ${name}`);
    } catch (error) {
      totals.failed++;
      console.log(`  FAIL  ${name}\n${String(error).replace(/^/gm, '        ')}`);
    }
  };
  for (const file of readdirSync(__dirname).filter(
    (name) => name.endsWith('.cases.ts') && name.includes(only),
  )) {
    console.log(file.replace('.cases.ts', ''));
    await require(`./${file}`).default(cases, check);
  }
  console.log(`${totals.passed} passed, ${totals.failed} failed`);
  process.exitCode = totals.failed > 0 || totals.passed === 0 ? 1 : 0;
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exit(1);
});
