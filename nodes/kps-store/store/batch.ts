import { TimeSlicer } from '../../lib/async/time-slicer';
import { GatewayError } from '../../lib/errors';
import { MAX_BATCH_ROWS } from '../limits';

export function checkBatchSize(items: unknown[]): void {
  if (items.length > MAX_BATCH_ROWS) {
    throw new GatewayError(
      'too_large',
      `A batch can have at most ${MAX_BATCH_ROWS} objects, not ${items.length}; split it.`,
    );
  }
}

export function addBatchIndex(error: unknown, index: number): unknown {
  if (error instanceof Error) error.message = `Item ${index} of the batch: ${error.message}`;
  return error;
}

/** Wraps `operation` so that its errors name the index of the item. */
export function withBatchIndex<T, R>(operation: (item: T) => R): (item: T, index: number) => R {
  return (item, index) => {
    try {
      return operation(item);
    } catch (error) {
      throw addBatchIndex(error, index);
    }
  };
}

/** Maps a batch without blocking the event loop. */
export async function mapBatch<T, R>(items: T[], operation: (item: T) => R): Promise<R[]> {
  const mapItem = withBatchIndex(operation);
  const timeSlicer = new TimeSlicer();
  const results: R[] = [];
  for (const item of items) {
    results.push(mapItem(item, results.length));
    if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
  }
  return results;
}
