export const EXIT_CODES = { failed: 1, usage: 2, unreachable: 3, denied: 4 } as const;

/** Ends the command with this message and exit code. Any other error exits with `EXIT_CODES.failed`. */
export class CliError extends Error {
  constructor(
    message: string,
    readonly exitCode: number = EXIT_CODES.failed,
    /** The HTTP status, if the server responded. */
    readonly status?: number,
  ) {
    super(message);
  }
}
