import { open } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { MEGABYTE } from '../../../nodes/lib/limits';
import { getContentTypeByExtension } from '../../../nodes/stream-view-format/formats/split/file-types';
import { printResult, formatTable } from '../../output';
import { ProgressBar } from '../../progress-bar';
import type { CatalogClient } from './catalog-client';
import type { CommandTree } from './command-tree';
import { parseTimeRange } from './arguments';

export function addEventCommands(commands: CommandTree): void {
  commands
    .addCommand('send stream <stream> <event>', 'store one event', async (client, stream, body) => {
      await client.requestJson('POST', client.getStreamPath(stream), { body });
      client.printSuccess(`Sent one event to stream ${stream}.`);
    })
    // An event, or a time such as -5m, may start with a dash.
    .allowUnknownOption();

  commands.addCommand(
    'load stream <stream> <file> [content-type]',
    'store a file, all or nothing; "-" reads standard input, and .gz files work',
    loadFile,
  );

  commands
    .addCommand(
      'get stream <stream> [start] [end] [limit]',
      'show events; times are ms, ISO, min, max or like -5m',
      printEvents,
    )
    .allowUnknownOption();
}

async function loadFile(
  client: CatalogClient,
  stream: string,
  path: string,
  contentType?: string,
): Promise<void> {
  const file = path === '-' ? undefined : await open(path);
  const progress = new ProgressBar(path, 'bytes', (await file?.stat())?.size);
  const name = path.toLowerCase().replace(/\.gz$/, '');
  const headers = {
    'Content-Type': contentType ?? getContentTypeByExtension(name) ?? 'text/plain',
    'Content-Encoding': name.length < path.length ? 'gzip' : 'identity',
  };
  async function* readChunks(): AsyncGenerator<Buffer> {
    for await (const chunk of file?.createReadStream({ highWaterMark: MEGABYTE }) ?? process.stdin) {
      progress.advance(chunk.length);
      yield chunk;
    }
  }
  const body = Readable.from(readChunks(), { objectMode: false });
  const { events } = await client
    .requestJson<{ events: number }>('POST', client.getStreamPath(stream, 'batch'), { headers, body })
    .finally(() => progress.finish());
  client.printSuccess(`Loaded ${events} events into stream ${stream}.`, { events });
}

async function printEvents(
  client: CatalogClient,
  stream: string,
  from?: string,
  to?: string,
  limit?: string,
): Promise<void> {
  const { start, end } = parseTimeRange(from, to);
  const query = new URLSearchParams({ start: String(start), end: String(end), ...(limit ? { limit } : {}) });
  const path = `${client.getStreamPath(stream, 'events')}?${query.toString()}`;
  const events = (await client.requestJson<{ timestamp: number }[] | undefined>('GET', path)) ?? [];
  const withIsoTimestamp = (event: { timestamp: number }): { timestamp: string } => ({
    ...event,
    timestamp: new Date(event.timestamp).toISOString(),
  });
  printResult(client.options, events, () =>
    formatTable(['timestamp', 'headers', 'body'], events.map(withIsoTimestamp)),
  );
}
