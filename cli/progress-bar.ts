const REDRAW_INTERVAL_MS = 100;
const BAR_WIDTH = 30;

/** A progress bar on standard error. It draws only on a terminal, so scripts and logs stay clean. */
export class ProgressBar {
  #completed = 0;
  #drawnAt = -Infinity;

  /** Without a `total` it shows only the count. */
  constructor(
    private readonly label: string,
    private readonly unit: 'bytes' | 'rows',
    private readonly total?: number,
  ) {}

  advance(amount: number): void {
    this.#completed += amount;
    if (performance.now() - this.#drawnAt >= REDRAW_INTERVAL_MS) this.#draw();
  }

  finish(): void {
    this.#draw();
    if (process.stderr.isTTY) process.stderr.write('\n');
  }

  #draw(): void {
    if (!process.stderr.isTTY) return;
    this.#drawnAt = performance.now();
    const count =
      this.unit === 'bytes' ? `${(this.#completed / 1e6).toFixed(1)} MB` : `${this.#completed} rows`;
    const fraction = this.total ? Math.min(1, this.#completed / this.total) : undefined;
    const bar =
      fraction === undefined
        ? ''
        : `[${'#'.repeat(fraction * BAR_WIDTH).padEnd(BAR_WIDTH)}] ${Math.floor(fraction * 100)}% `;
    process.stderr.write(`\r${this.label} ${bar}${count}`);
  }
}
