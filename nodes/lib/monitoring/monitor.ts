import type { Route } from '../http/route';
import { formatMetrics } from './prometheus';
import { createHealthReport, createSummaryReport, getNodeHealth, type MonitoredNode } from './report';

/** Serves the health and metrics of the deployed nodes, for as long as there is one. */
export class Monitor {
  readonly #nodes = new Set<MonitoredNode>();
  #unmount: (() => Promise<void>) | undefined;

  /** `mount` serves the routes, and returns the function that unmounts them. */
  constructor(private readonly mount: (routes: Route[]) => () => Promise<void>) {}

  /** Returns the function that removes `node` again. */
  addNode(node: MonitoredNode): () => void {
    this.#nodes.add(node);
    this.#unmount ??= this.mount(this.#createRoutes());
    return () => {
      this.#nodes.delete(node);
      if (this.#nodes.size > 0) return;
      void this.#unmount?.();
      this.#unmount = undefined;
    };
  }

  #createRoutes(): Route[] {
    const createRoute = (name: string, handle: Route['handle']): Route => ({
      method: 'GET',
      path: `/api/datagate/${name}`,
      intent: 'read',
      headers: { 'Cache-Control': 'no-store' },
      handle,
    });
    return [
      createRoute('health', async (context) => {
        const report = createHealthReport(await Promise.all(Array.from(this.#nodes, getNodeHealth)));
        context.sendJson(report.status === 'ok' ? 200 : 503, report);
      }),
      createRoute('summary', async (context) =>
        context.sendJson(200, await createSummaryReport([...this.#nodes])),
      ),
      createRoute('metrics', async (context) => {
        const { text, contentType } = await formatMetrics([...this.#nodes]);
        context.send(200, text, contentType);
      }),
    ];
  }
}
