import { readFile, rm, stat, truncate } from 'node:fs/promises';
import { FRAME_MAGIC, getPayload, parseHeader } from './frame';
import { createCorruptLogError, type SegmentFile } from './segments';

export interface Segment extends SegmentFile {
  bytes: number;
}

/** The committed part of the newest segment. */
export interface SegmentTail {
  bytes: number;
  frameCount: number;
  lastSequence: number;
}

/**
 * Removes what follows the last commit frame, which a crash can leave in the newest segments. If it finds damage
 * before a commit frame, it throws and changes nothing.
 */
export async function recoverSegments(
  files: SegmentFile[],
): Promise<{ segments: Segment[]; tail: SegmentTail | undefined }> {
  let count = files.length;
  let tail: SegmentTail | undefined;
  while (count > 0 && !(tail = findLastCommit(files[count - 1]!, await readFile(files[count - 1]!.path))))
    count--;
  for (const { path } of files.slice(count).toReversed()) await rm(path);
  const segments = await Promise.all(
    files.slice(0, count).map(async (file) => ({ ...file, bytes: (await stat(file.path)).size })),
  );
  const newest = segments.at(-1);
  if (newest && tail && newest.bytes > tail.bytes) await truncate(newest.path, (newest.bytes = tail.bytes));
  return { segments, tail };
}

function findLastCommit(
  { path, firstSequence, isCompacted }: SegmentFile,
  bytes: Buffer,
): SegmentTail | undefined {
  let tail: SegmentTail | undefined;
  let offset = 0;
  for (let frameCount = 1, sequence = firstSequence; ; frameCount++) {
    const header = parseHeader(bytes, offset);
    if (header?.firstSequence !== sequence || !getPayload(header, bytes, offset)) break;
    offset += header.frameBytes;
    sequence = header.lastSequence + 1;
    if (header.isCommit) tail = { bytes: offset, frameCount, lastSequence: header.lastSequence };
  }
  // A compacted segment was synced before it got its name, so it cannot be torn.
  const isDamaged = isCompacted ? tail?.bytes !== bytes.length : !isTornWrite(bytes, offset);
  if (isDamaged) throw createCorruptLogError(path, `it has no valid frame at byte ${offset}`);
  return tail;
}

/** A commit frame is written only after all before it is synced, so none can follow a torn write. */
function isTornWrite(bytes: Buffer, invalidOffset: number): boolean {
  if (invalidOffset === 0 && bytes[0] && bytes[0] !== FRAME_MAGIC[0]) return false;
  for (let offset = invalidOffset; offset !== -1; offset = bytes.indexOf(FRAME_MAGIC, offset + 1)) {
    const header = parseHeader(bytes, offset);
    if (header?.isCommit && getPayload(header, bytes, offset)) return false;
  }
  return true;
}
