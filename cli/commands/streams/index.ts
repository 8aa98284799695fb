import type { Command } from 'commander';
import { addEventCommands } from './events';
import { addQueryCommand } from './query';
import { addStatsCommand } from './stats';
import { addStreamCommands } from './streams';
import { CommandTree } from './command-tree';
import { addViewCommands } from './views';

export function addCatalogCommands(program: Command): void {
  const commands = new CommandTree(program);
  addStreamCommands(commands);
  addEventCommands(commands);
  addViewCommands(commands);
  addStatsCommand(commands);
  addQueryCommand(commands);
}
