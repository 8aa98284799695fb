import { createErrorMessage, createHint, getProxyPath, request, type ServerInfo } from '../lib/editor';
import { MEGABYTE } from '../lib/limits';
import type { NodeSummary, SummaryReport } from '../lib/monitoring/report';
import { type Card, CardList, formatCount, type Panel, queryServers, text } from './panel';

export class HealthPanel implements Panel {
  readonly #heading = $('<div class="datagate-health-heading" role="status">');
  readonly #cards = new CardList<NodeSummary>(({ id }) => id, createCard, text('health.empty'));
  readonly element = $('<div>').append(this.#heading, this.#cards.element);

  async refresh(servers: ServerInfo[]): Promise<void> {
    const [report] = await queryServers(servers, 'monitor', async ({ id }) => {
      const response = await request(getProxyPath(id, '/api/datagate/summary'));
      return [JSON.parse(response.text) as SummaryReport];
    });
    const nodes = report?.nodes ?? [];
    const failingNodes = nodes.filter(({ status }) => status === 'failing');
    this.#heading.empty();
    if (report) {
      const { usedBytes, limitBytes } = report.memory;
      const summary =
        failingNodes.length > 0 ? formatCount('health.failing', failingNodes.length) : text('health.ok');
      this.#heading.append(
        createIndicator(report.status).append($('<strong>').text(summary)),
        createHint(text('health.memory', { used: formatSize(usedBytes), limit: formatSize(limitBytes) })),
      );
    }
    await this.#cards.show([...failingNodes, ...nodes.filter(({ status }) => status === 'ok')]);
  }
}

function createIndicator(status: string): JQuery {
  return $('<span class="datagate-indicator">').attr('data-status', status);
}

function createCard(): Card<NodeSummary> {
  const element = $('<div class="datagate-card">');
  let renderedJson = '';
  return {
    element,
    update(node) {
      // Rendering unchanged values again would clear the user's text selection.
      const json = JSON.stringify(node);
      if (json === renderedJson) return;
      renderedJson = json;
      const title = createIndicator(node.status).append($('<strong>').text(node.name));
      const facts = listFacts(node).flatMap(([key, value]) => [
        $('<dt>').text(text(`health.facts.${key}`)),
        $('<dd>').text(value),
      ]);
      element
        .empty()
        .append(
          $('<div class="datagate-line">').append(title, createHint(node.type)),
          node.causes.map(createErrorMessage),
          facts.length > 0 ? $('<dl class="datagate-facts">').append(facts) : [],
        );
    },
  };
}

/** Returns the label key and formatted value of each fact that is defined and not zero. */
function listFacts({ records, meanLatencyMs, ...node }: NodeSummary): [string, string][] {
  const formatCodes = (counts: Record<string, number>): string =>
    Object.entries(counts)
      .map(([code, count]) => `${count.toLocaleString()} ${code}`)
      .join(', ');
  const format = (
    value: number | undefined,
    formatValue = (number: number) => number.toLocaleString(),
  ): string => (value ? formatValue(value) : '');
  const formatLatency = (ms: number): string =>
    `${ms.toLocaleString(undefined, { maximumFractionDigits: 1 })} ms`;
  return Object.entries({
    received: format(records.received),
    stored: format(records.stored),
    rejected: formatCodes(records.rejected),
    refused: formatCodes(records.refused),
    commit: format(meanLatencyMs.commit, formatLatency),
    query: format(meanLatencyMs.query, formatLatency),
    request: format(meanLatencyMs.request, formatLatency),
    queued: format(node.queuedBytes, formatSize),
    viewLag: format(node.viewLagEvents),
    disk: format(node.diskBytes, formatSize),
    engineRestarts: format(node.engineRestartCount),
    lastRun: format(node.lastCompleteRunTime, (seconds) => new Date(seconds * 1000).toLocaleString()),
  }).filter(([, value]) => value !== '');
}

function formatSize(bytes: number): string {
  return bytes < MEGABYTE
    ? `${Math.ceil(bytes / 1024).toLocaleString()} KB`
    : `${(bytes / MEGABYTE).toLocaleString(undefined, { maximumFractionDigits: 1 })} MB`;
}
