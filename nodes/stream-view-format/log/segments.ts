// The files of an event log. Each is named after a sequence number:
//
//   <number>.log    a segment: frames from that event on. Only the newest one is appended to
//   <number>.zlog   the same segment after compaction
//   <number>.start  an empty file that marks the first event still retained. Renaming it needs no free space
import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { GatewayError } from '../../lib/errors';

const FILE_NAME = /^(\d{16})\.(log|zlog|start)$/;

export interface SegmentFile {
  firstSequence: number;
  path: string;
  isCompacted: boolean;
}

/** The events that a reader may see. Events are numbered from 1 without gaps, and no number is used twice. */
export interface SequenceRange {
  firstSequence: number;
  lastSequence: number;
}

/** The fraction of `range` that lies before `firstRetained`. */
export function getDiscardedShare(
  { firstSequence, lastSequence }: SequenceRange,
  firstRetained: number,
): number {
  return Math.min(Math.max((firstRetained - firstSequence) / (lastSequence + 1 - firstSequence), 0), 1);
}

export function getLogPath(directory: string, sequence: number, extension: 'log' | 'zlog' | 'start'): string {
  return join(directory, `${String(sequence).padStart(16, '0')}.${extension}`);
}

/** `segments` are in order, and leave out each `.log` file that has been compacted. */
export async function listLogFiles(
  directory: string,
): Promise<{ segments: SegmentFile[]; start: number | undefined }> {
  const segments = new Map<number, SegmentFile>();
  let start: number | undefined;
  for (const name of (await readdir(directory)).sort()) {
    const [, digits, extension] = FILE_NAME.exec(name) ?? [];
    const firstSequence = Number(digits);
    if (extension === 'start') start = firstSequence;
    else if (extension)
      segments.set(firstSequence, {
        firstSequence,
        path: join(directory, name),
        isCompacted: extension === 'zlog',
      });
  }
  return { segments: [...segments.values()], start };
}

/** `path` is a file or a missing segment of a log. */
export function createCorruptLogError(path: string, reason: string): GatewayError {
  return new GatewayError(
    'storage_corrupt',
    `The event log streams/${basename(dirname(path))}/${basename(path)} is damaged: ${reason}. Restore it from a backup, or move its directory away to drop that stream.`,
  );
}
