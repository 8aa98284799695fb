#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import { getErrorMessage } from '../nodes/lib/errors';
import { addKpsCommands } from './commands/kps';
import { addConvertCommand } from './commands/convert';
import { addCatalogCommands } from './commands/streams';
import { EXIT_CODES, CliError } from './cli-error';

const { version } = require('../../package.json') as { version: string };

const program = new Command('datagate')
  .description('A client for the Datagate nodes of a running Node-RED.')
  .version(version)
  .addOption(
    new Option('--url <url>', 'where the nodes are served, with any httpNodeRoot')
      .env('DATAGATE_URL')
      .default('http://127.0.0.1:1880'),
  )
  .addOption(new Option('--token <token>', 'a read, write or admin token').env('DATAGATE_TOKEN'))
  .option('--user <name>', 'log in; the password is asked for, or read from DATAGATE_PASSWORD')
  .option('--admin-url <url>', "the editor's address for --user, where it differs from --url")
  .option('--namespace <name>', 'the stream catalog', 'default')
  .option('--json', 'print JSON, for scripts')
  .addHelpText('after', '\nExit codes: 0 done, 1 failed, 2 wrong usage, 3 not reachable, 4 not allowed.')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride();

addCatalogCommands(program);
addKpsCommands(program);
addConvertCommand(program);

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? 0 : EXIT_CODES.failed),
);

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_CODES.usage;
    return;
  }
  // Node.js's own message for an interrupted response is only "aborted".
  const isInterrupted = (error as NodeJS.ErrnoException).code === 'ECONNRESET';
  console.error(
    `datagate: ${isInterrupted ? 'The connection was reset, so the output is incomplete.' : getErrorMessage(error)}`,
  );
  process.exitCode = error instanceof CliError ? error.exitCode : EXIT_CODES.failed;
});
