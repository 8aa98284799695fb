import { HEAP_BYTES, MEGABYTE } from '../lib/limits';

/** The UTF-8 length of a String primary key. An index key that contains it still fits every storage's key limit. */
export const MAX_KEY_BYTES = 1024;
export const MAX_ROW_BYTES = 16 * MEGABYTE;
/** The number of objects in one atomic write. */
export const MAX_BATCH_ROWS = 100_000;

/** A page ends at whichever limit it reaches first. */
export const MAX_PAGE_ROWS = 10_000;
export const MAX_PAGE_BYTES = 16 * MEGABYTE;

/** The result of a `search`, which is one message. */
export const MAX_SEARCH_ROWS = 100_000;
export const MAX_SEARCH_BYTES = Math.min(256 * MEGABYTE, HEAP_BYTES / 8);
export const MAX_FILTER_LENGTH = 1000;

/** The values of one `in` condition. */
export const MAX_IN_VALUES = 1000;
/** Bounds the length of a cursor. */
export const MAX_SORT_FIELDS = 8;
/** The objects that a sort or a range condition may read without an index. */
export const MAX_UNINDEXED_ROWS = 100_000;
/** The objects that the dialog checks against an edited Type. */
export const MAX_PREVIEW_ROWS = 100_000;
