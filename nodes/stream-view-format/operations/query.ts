import { deserialize } from 'node:v8';
import { GatewayError } from '../../lib/errors';
import type { Fields } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import { HEAP_BYTES } from '../../lib/limits';
import { Semaphore } from '../../lib/async/semaphore';
import type { Warning } from '../protocol';
import type { OperationContext, InputHandler } from './context';
import { createRecordFactory } from './records';

/** The memory overhead of a row and of a cell, beyond their serialized size. */
const ROW_BYTES = 48;
const CELL_BYTES = 24;
const MAX_WARNING_LENGTH = 80;

export function createQueryHandler({ catalog, options, setStatus, text }: OperationContext): InputHandler {
  // One query at a time keeps the output in order, and queues a burst of messages instead of rejecting it.
  const semaphore = new Semaphore();

  return async (msg, send) => {
    const sql = options.sql ?? msg.sql;
    if (typeof sql !== 'string' || sql.trim() === '')
      throw new GatewayError('invalid_input', 'Expected a statement in the option "sql" or in msg.sql.');
    const request = { sql, params: writeJson(msg.params), engine: options.engine };
    await semaphore.run(async () => {
      const rows: Fields[] = [];
      const keyed = await catalog.prepareQuery(request);
      const pages = catalog.engine.callStreaming('queryRows', [request, keyed]);
      let bytes = 0;
      let metadata: { columns?: unknown; warnings: Warning[] } = { warnings: [] };
      for await (const { columns, warnings, page } of pages) {
        const toRecord = createRecordFactory(columns.map(({ name }) => name));
        for (const row of page ? (deserialize(page) as unknown[][]) : []) rows.push(toRecord(row));
        bytes += page?.length ?? 0;
        if (bytes + rows.length * (ROW_BYTES + CELL_BYTES * columns.length) > HEAP_BYTES / 3) {
          throw new GatewayError(
            'result_too_large',
            "The result does not fit in memory; ask for fewer rows, or raise Node.js's --max-old-space-size.",
          );
        }
        metadata = { columns, warnings };
      }
      const count = text('status.rows', { rows: rows.length });
      const warning = metadata.warnings[0]?.message.slice(0, MAX_WARNING_LENGTH);
      setStatus(() =>
        warning ? { level: 'warning', text: `${count} · ${warning}` } : { level: 'ok', text: count },
      );
      delete msg.sql;
      send(Object.assign(msg, { payload: rows }, metadata));
    });
  };
}
