// A frame is one stored block of events. All numbers are little-endian.
//
//   header   0 magic, 4 CRC-32 of the rest of the header, 8 CRC-32 of the payload, 12 flags, 16 payload bytes,
//            20 payload bytes before compression, 24 event count, 28 bytes of all bodies (each a uint32),
//            32 first sequence number, 40 earliest and 48 latest time of arrival (each a double)
//   payload  length of the metadata (uint32), the metadata (JSON), each body's length (LEB128), then each body
//            followed by one byte
import { promisify } from 'node:util';
import {
  constants,
  crc32,
  zstdCompress,
  zstdCompressSync,
  zstdDecompress,
  zstdDecompressSync,
} from 'node:zlib';
import type { EventHeaders } from '../formats/plugin';
import { countEvents, type EventBlock } from './event-block';

export const FRAME_MAGIC = Buffer.from('DGL2');
export const HEADER_BYTES = 56;

const COMMIT_FLAG = 1;
const COMPRESSED_FLAG = 2;
/** On sensor readings, levels 2 to 5 are slower and no smaller. */
const COMPRESSION_LEVEL = 1;
/** A smaller payload gains too little from compression. */
const MIN_COMPRESSED_BYTES = 1024;
/** A smaller payload takes less time than a round trip to the thread pool. */
const MIN_ASYNC_BYTES = 32 * 1024;

const compressAsync = promisify(zstdCompress);
const decompressAsync = promisify(zstdDecompress);

export interface FrameHeader {
  /** It ends an append. Frames that no commit frame follows were never acknowledged. */
  isCommit: boolean;
  isCompressed: boolean;
  payloadChecksum: number;
  /** The size in the file, with the header. */
  frameBytes: number;
  uncompressedBytes: number;
  bodyBytes: number;
  firstSequence: number;
  lastSequence: number;
  minTimestamp: number;
  maxTimestamp: number;
}

/** The distinct headers, and then an item for each run in each list. A time is relative to the previous run's. */
type StoredMetadataV2 = [headers: EventHeaders[], headerIndexes: number[], counts: number[], times: number[]];

export interface FrameOptions {
  firstSequence: number;
  isCommit: boolean;
}

export async function encodeFrame(block: EventBlock, options: FrameOptions): Promise<Buffer> {
  const { firstSequence, isCommit } = options;
  const uncompressed = encodePayload(block);
  const isCompressed = uncompressed.length >= MIN_COMPRESSED_BYTES;
  const payload = isCompressed ? await compress(uncompressed) : uncompressed;
  const timestamps = block.runs.map(({ timestamp }) => timestamp);
  const frame = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  FRAME_MAGIC.copy(frame);
  frame.writeUInt32LE(crc32(payload), 8);
  frame.writeUInt32LE((isCommit ? COMMIT_FLAG : 0) | (isCompressed ? COMPRESSED_FLAG : 0), 12);
  frame.writeUInt32LE(payload.length, 16);
  frame.writeUInt32LE(uncompressed.length, 20);
  frame.writeUInt32LE(countEvents(block), 24);
  frame.writeUInt32LE(block.bytes.length - countEvents(block), 28);
  frame.writeDoubleLE(firstSequence, 32);
  frame.writeDoubleLE(Math.min(...timestamps), 40);
  frame.writeDoubleLE(Math.max(...timestamps), 48);
  frame.writeUInt32LE(crc32(frame.subarray(8, HEADER_BYTES)), 4);
  payload.copy(frame, HEADER_BYTES);
  return frame;
}

/** Returns undefined unless `bytes` has a complete, valid header at `offset`. */
export function parseHeader(bytes: Buffer, offset: number): FrameHeader | undefined {
  const header = bytes.subarray(offset, offset + HEADER_BYTES);
  if (header.length < HEADER_BYTES || header.readUInt32LE(0) !== FRAME_MAGIC.readUInt32LE(0))
    return undefined;
  if (header.readUInt32LE(4) !== crc32(header.subarray(8))) return undefined;
  const flags = header.readUInt32LE(12);
  const firstSequence = header.readDoubleLE(32);
  return {
    isCommit: (flags & COMMIT_FLAG) !== 0,
    isCompressed: (flags & COMPRESSED_FLAG) !== 0,
    payloadChecksum: header.readUInt32LE(8),
    frameBytes: HEADER_BYTES + header.readUInt32LE(16),
    uncompressedBytes: header.readUInt32LE(20),
    bodyBytes: header.readUInt32LE(28),
    firstSequence,
    lastSequence: firstSequence + header.readUInt32LE(24) - 1,
    minTimestamp: header.readDoubleLE(40),
    maxTimestamp: header.readDoubleLE(48),
  };
}

/** Returns undefined unless the frame at `offset` has its complete payload with the right checksum. */
export function getPayload(header: FrameHeader, bytes: Buffer, offset: number): Buffer | undefined {
  if (offset + header.frameBytes > bytes.length) return undefined;
  const payload = bytes.subarray(offset + HEADER_BYTES, offset + header.frameBytes);
  return crc32(payload) === header.payloadChecksum ? payload : undefined;
}

export function decodeFrameSync(header: FrameHeader, payload: Buffer): EventBlock {
  const { isCompressed, uncompressedBytes } = header;
  return decodePayload(
    header,
    isCompressed ? zstdDecompressSync(payload, { chunkSize: uncompressedBytes + 1 }) : payload,
  );
}

export async function decodeFrame(header: FrameHeader, payload: Buffer): Promise<EventBlock> {
  if (header.uncompressedBytes < MIN_ASYNC_BYTES) return decodeFrameSync(header, payload);
  return decodePayload(header, await decompressAsync(payload, { chunkSize: header.uncompressedBytes + 1 }));
}

function compress(bytes: Buffer): Buffer | Promise<Buffer> {
  const options = {
    chunkSize: bytes.length >> 2,
    pledgedSrcSize: bytes.length,
    params: { [constants.ZSTD_c_compressionLevel]: COMPRESSION_LEVEL },
  };
  return bytes.length < MIN_ASYNC_BYTES ? zstdCompressSync(bytes, options) : compressAsync(bytes, options);
}

function encodePayload({ bytes, spans, runs }: EventBlock): Buffer {
  const indexesByJson = new Map<string, number>();
  const metadata: StoredMetadataV2 = [[], [], [], []];
  const [distinctHeaders, headerIndexes, counts, times] = metadata;
  runs.forEach(({ headers, timestamp, count }, index) => {
    headerIndexes.push(
      indexesByJson.getOrInsertComputed(JSON.stringify(headers), () => distinctHeaders.push(headers) - 1),
    );
    counts.push(count);
    times.push(timestamp - (runs[index - 1]?.timestamp ?? 0));
  });
  const json = JSON.stringify(metadata);
  const payload = Buffer.allocUnsafe(4 + Buffer.byteLength(json) + 2 * spans.length + bytes.length);
  let offset = 4 + payload.write(json, 4);
  payload.writeUInt32LE(offset - 4, 0);
  for (let index = 0; index < spans.length; index += 2) {
    let length = spans[index + 1]! - spans[index]!;
    for (; length > 0x7f; length >>>= 7) payload[offset++] = length | 0x80;
    payload[offset++] = length;
  }
  return payload.subarray(0, offset + bytes.copy(payload, offset));
}

function decodePayload({ firstSequence, lastSequence }: FrameHeader, payload: Buffer): EventBlock {
  let offset = 4 + payload.readUInt32LE(0);
  const [headers, headerIndexes, counts, times] = JSON.parse(
    payload.toString('utf8', 4, offset),
  ) as StoredMetadataV2;
  const spans = new Uint32Array(2 * (lastSequence - firstSequence + 1));
  for (let index = 0, start = 0; index < spans.length; index += 2) {
    let length = 0;
    for (let shift = 0, byte = 0x80; byte > 0x7f; shift += 7)
      length |= ((byte = payload[offset++]!) & 0x7f) << shift;
    spans[index] = start;
    spans[index + 1] = start + length;
    start += length + 1;
  }
  let timestamp = 0;
  const runs = counts.map((count, index) => ({
    headers: headers[headerIndexes[index]!]!,
    timestamp: (timestamp += times[index]!),
    count,
  }));
  return { bytes: payload.subarray(offset), spans, runs };
}
