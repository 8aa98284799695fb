import type { Fields } from '../../../nodes/lib/json/objects';
import { formatSchema } from '../../../nodes/lib/schema/types';
import { parseViewSchema } from '../../../nodes/stream-view-format/formats/schema';
import { printResult, formatTable } from '../../output';
import type { CommandTree } from './command-tree';
import { parseFormatArguments } from './arguments';

export interface FormatDescription {
  name: string;
  schema?: unknown;
  settings?: Record<string, string>;
}

interface ViewDescription {
  id: string;
  format: FormatDescription;
}

type FormatListing = FormatDescription & { description: string; builtIn: boolean; problem?: string };

function formatViewSchema({ schema }: FormatDescription): string {
  return schema ? formatSchema(parseViewSchema(schema)) : '';
}

export function toFormatRows(format: FormatDescription): Fields[] {
  return [
    { property: 'format', value: format.name },
    { property: 'schema', value: formatViewSchema(format) },
    ...Object.entries(format.settings ?? {}).map(([name, value]) => ({ property: `setting ${name}`, value })),
  ];
}

export function addViewCommands(commands: CommandTree): void {
  commands
    .addCommand(
      'create stream-view <stream> <view> <definition...>',
      'create or change a view',
      async (client, stream, view, ...words) => {
        const format = parseFormatArguments(words[0] === 'format' ? words.slice(1) : words);
        const saved = await client.requestJson<ViewDescription>('PUT', client.getViewPath(stream, view), {
          json: { format },
        });
        client.printSuccess(`View ${view} of stream ${stream} is ready.`, saved);
      },
    )
    .usage('<stream> <view> format <format> [[schema] "name type, …"] [[settings] "k=v k2=v2"]');

  commands.addCommand(
    'list stream-views [stream]',
    "list a stream's views, or all views",
    async (client, stream?: string) => {
      const views = await client.requestJson<ViewDescription[]>(
        'GET',
        stream === undefined ? client.getNamespacePath('views') : client.getStreamPath(stream, 'views'),
      );
      const rows = views.map((view) => ({
        ...view,
        format: view.format.name,
        schema: formatViewSchema(view.format),
      }));
      printResult(client.options, views, () => formatTable(['stream', 'id', 'format', 'schema'], rows));
    },
  );

  commands.addCommand(
    'describe stream-view <stream> <view>',
    "show a view's format",
    async (client, stream, name) => {
      const view = await client.requestJson<ViewDescription>('GET', client.getViewPath(stream, name));
      printResult(client.options, view, () => formatTable(['property', 'value'], toFormatRows(view.format)));
    },
  );

  commands.addCommand(
    'delete stream-view <stream> <view>',
    'delete a view; its events stay',
    async (client, stream, view) => {
      await client.requestJson('DELETE', client.getViewPath(stream, view));
      client.printSuccess(`Deleted view ${view} of stream ${stream}.`);
    },
  );

  commands.addCommand('list formats', 'list the built-in formats and plugins', async (client) => {
    const formats = await client.requestJson<FormatListing[]>('GET', '/v3/formats');
    const rows = formats.map(({ name, builtIn, problem, description }) => ({
      name,
      kind: builtIn ? 'built-in' : 'plugin',
      description: problem ? `Broken: ${problem}` : description,
    }));
    printResult(client.options, formats, () => formatTable(['name', 'kind', 'description'], rows));
  });

  commands.addCommand(
    'describe format <format>',
    "show a format's default schema and settings",
    async (client, name) => {
      const format = await client.requestJson<FormatListing>(
        'GET',
        `/v3/formats/${encodeURIComponent(name)}`,
      );
      const rows = [
        ...toFormatRows(format),
        { property: 'description', value: format.problem ?? format.description },
      ];
      printResult(client.options, format, () => formatTable(['property', 'value'], rows));
    },
  );
}
