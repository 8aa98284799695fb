import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import type { ConvertedSource } from '../../nodes/http-source/job/convert';
import { decodeText } from '../../nodes/lib/text';

export function addConvertCommand(program: Command): void {
  program
    .command('convert')
    .description("print the flow for a SeaTunnel job's Http sources, to import into Node-RED")
    .argument('<job>', 'the job file, or - for standard input')
    .action(async (file: string) => {
      const { convertJob } =
        require('../../nodes/http-source/job/convert') as typeof import('../../nodes/http-source/job/convert');
      const { sources, notes } = convertJob(
        decodeText(await (file === '-' ? buffer(process.stdin) : readFile(file))),
      );
      for (const note of notes) console.error(`datagate: ${note}`);
      console.log(
        JSON.stringify(createFlow(file === '-' ? 'SeaTunnel job' : basename(file), sources), null, 2),
      );
    });
}

/** Creates a tab with each source wired to debug nodes for its rows and its totals. */
function createFlow(label: string, sources: ConvertedSource[]): object[] {
  const createId = (): string => randomBytes(8).toString('hex');
  const z = createId();
  const nodes = sources.flatMap(({ config, credentials }, index) => {
    const y = 80 + index * 120;
    const debugNodes = ['rows', 'end of run'].map((name, output) => {
      return {
        id: createId(),
        type: 'debug',
        z,
        name,
        active: true,
        tosidebar: true,
        x: 520,
        y: y - 20 + output * 40,
        wires: [],
      };
    });
    const secrets = Object.keys(credentials).length > 0 ? { credentials } : {};
    const wires = debugNodes.map(({ id }) => [id]);
    return [
      { id: createId(), type: 'http-source', z, ...config, ...secrets, x: 220, y, wires },
      ...debugNodes,
    ];
  });
  return [{ id: z, type: 'tab', label }, ...nodes];
}
