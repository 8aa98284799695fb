import { ERROR_CODES, type ErrorCode } from './codes';

export type { ErrorCode };

/** An error whose message is safe to show to a client. */
export class GatewayError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  get retryable(): boolean {
    return ERROR_CODES[this.code].retryable;
  }

  // Catch nodes show an error's string form.
  override toString(): string {
    return this.message;
  }
}

/** Whether the operation that threw `error` can succeed later with the same input. Unexpected errors can. */
export function isRetryable(error: unknown): boolean {
  return !(error instanceof GatewayError) || error.retryable;
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function toError(error: unknown): Error {
  return error instanceof Error ? error : new Error(String(error));
}
