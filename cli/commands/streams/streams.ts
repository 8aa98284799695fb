import { readFile } from 'node:fs/promises';
import type { Fields } from '../../../nodes/lib/json/objects';
import { printResult, formatTable } from '../../output';
import type { CatalogClient } from './catalog-client';
import type { CommandTree } from './command-tree';
import { toFormatRows, type FormatDescription } from './views';
import { parseFormatArguments } from './arguments';

interface StreamProperties {
  ttl: number;
  format: FormatDescription;
  description?: string;
  'notification.threshold.mb': number;
}

const UNLIMITED_TTL_SECONDS = 9e15;

export function addStreamCommands(commands: CommandTree): void {
  commands.addCommand('create stream <stream>', 'create a stream', async (client, stream) => {
    await client.requestJson('PUT', client.getStreamPath(stream));
    client.printSuccess(`Stream ${stream} is ready.`);
  });

  commands.addCommand('list streams', 'list the streams with their counts', async (client) => {
    const streams = await client.requestJson<{ views: { id: string }[] }[]>(
      'GET',
      client.getNamespacePath('streams'),
    );
    const rows = streams.map((stream): Fields => ({
      ...stream,
      views: stream.views.map(({ id }) => id).join(', '),
    }));
    printResult(client.options, streams, () => formatTable(['name', 'events', 'views'], rows));
  });

  commands.addCommand('describe stream <stream>', "show a stream's properties", async (client, stream) => {
    const properties = await client.requestJson<StreamProperties>('GET', client.getStreamPath(stream));
    const rows = [
      { property: 'description', value: properties.description ?? '' },
      {
        property: 'ttl',
        value: properties.ttl > UNLIMITED_TTL_SECONDS ? 'for ever' : `${properties.ttl} seconds`,
      },
      { property: 'notification threshold', value: `${properties['notification.threshold.mb']} MB` },
      ...toFormatRows(properties.format),
    ];
    printResult(client.options, properties, () => formatTable(['property', 'value'], rows));
  });

  commands.addCommand('truncate stream <stream>', "delete a stream's events", async (client, stream) => {
    await client.requestJson('POST', client.getStreamPath(stream, 'truncate'));
    client.printSuccess(`Stream ${stream} is empty.`);
  });

  commands.addCommand(
    'delete stream <stream>',
    'delete a stream with its events and views',
    async (client, stream) => {
      await client.requestJson('DELETE', client.getStreamPath(stream));
      client.printSuccess(`Deleted stream ${stream}.`);
    },
  );

  commands.addCommand(
    'set stream format <stream> <format> [schema-and-settings...]',
    "set the format of a stream's default view",
    (client, stream, ...words) =>
      setProperties(client, stream, { json: { format: parseFormatArguments(words) } }),
  );
  commands.addCommand(
    'set stream ttl <stream> <seconds>',
    'set how long events are kept',
    (client, stream, ttl) => setProperties(client, stream, { json: { ttl } }),
  );
  commands.addCommand(
    'set stream notification-threshold <stream> <megabytes>',
    'set that property',
    (client, stream, size) => setProperties(client, stream, { json: { 'notification.threshold.mb': size } }),
  );
  commands.addCommand(
    'set stream properties <stream> <file>',
    'set properties from a JSON file',
    async (client, stream, file) => setProperties(client, stream, { body: await readFile(file) }),
  );
}

async function setProperties(
  client: CatalogClient,
  stream: string,
  content: { json: object } | { body: Buffer },
): Promise<void> {
  await client.requestJson('PUT', client.getStreamPath(stream, 'properties'), content);
  client.printSuccess(`Changed stream ${stream}.`);
}
