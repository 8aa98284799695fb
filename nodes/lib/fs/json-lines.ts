import { createReadStream } from 'node:fs';

/**
 * Yields the non-blank lines of a JSON Lines file or text stream, trimmed, in batches. Only LF ends a line:
 * `readline` also splits at U+2028 and U+2029, which JSON leaves unescaped.
 */
export async function* readJsonLines(source: string | AsyncIterable<string>): AsyncGenerator<string[]> {
  const chunks: AsyncIterable<string> =
    typeof source === 'string'
      ? createReadStream(source, { encoding: 'utf8', highWaterMark: 256 * 1024 })
      : source;
  let remainder = '';
  for await (const chunk of chunks) {
    const parts = chunk.split('\n');
    parts[0] = remainder + parts[0];
    remainder = parts.pop() ?? '';
    const lines = parts.map((line) => line.trim()).filter((line) => line !== '');
    if (lines.length > 0) yield lines;
  }
  if (remainder.trim() !== '') yield [remainder.trim()];
}
