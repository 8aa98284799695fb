import type { Command } from 'commander';
import { CatalogClient } from './catalog-client';

/** Omitted optional arguments are absent from the end of `args`. */
type Action = (client: CatalogClient, ...args: string[]) => Promise<void>;

/** Builds nested subcommands from multi-word commands such as `set stream ttl`. */
export class CommandTree {
  constructor(private readonly program: Command) {}

  addCommand(usage: string, description: string, action: Action): Command {
    const [phrase = '', ...args] = usage.split(/ (?=[<[])/);
    const words = phrase.split(' ');
    let command = this.program;
    for (const [index, word] of words.entries()) {
      command = command.commands.find((child) => child.name() === word) ?? command.command(word);
      const subcommand = words.slice(index + 1).join(' ');
      command.description(
        subcommand ? [command.description(), subcommand].filter(Boolean).join(', ') : description,
      );
    }
    for (const argument of args) command.argument(argument);
    return command.action(() => action(new CatalogClient(command), ...command.args));
  }
}
