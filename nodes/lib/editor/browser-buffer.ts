/** The build puts this in place of Node.js's global, which shared code asks about values. A browser has no Buffers. */
export const Buffer = { isBuffer: (): boolean => false };
