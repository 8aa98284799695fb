import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ERROR_CODES } from '../../nodes/lib/errors/codes';
import { HTTP_STATUS_BY_CODE } from '../../nodes/lib/http/error-status';

test('the manual lists every error code with its status and whether it is retryable', () => {
  const rows = readFileSync('docs/errors.md', 'utf8').matchAll(/^\| `(\w+)` +\| (\d+) +\| (\w+)/gm);
  expect(
    Array.from(rows, ([, code, status, retryable]) => [code, Number(status), retryable === 'yes']),
  ).toEqual(
    Object.entries(ERROR_CODES).map(([code, { retryable }]) => [code, HTTP_STATUS_BY_CODE[code], retryable]),
  );
});
