import {
  createDataTable,
  type ServerInfo,
  createIcon,
  createHint,
  AsyncResult,
  getBrowserUrl,
  requestJson,
  getProxyPath,
} from '../lib/editor';
import { isRecord } from '../lib/json/objects';
import {
  type Card,
  CardList,
  formatCount,
  createCollapsible,
  queryServers,
  type Panel,
  formatWithPort,
  text,
} from './panel';

const PREVIEW_TUPLES = 20;

/** An entry of `/ports/info`. */
interface ExposedPort {
  operatorName: string;
  portName: string;
  contextPaths: { tuples: string };
  window: string;
  tupleCount: number;
  partitionCount: number;
}

type View = ExposedPort & { server: ServerInfo };

export class WindowsPanel implements Panel {
  readonly #cards = new CardList<View>(
    ({ server, contextPaths }) => server.id + contextPaths.tuples,
    createCard,
    text('windows.empty'),
  );
  readonly element = this.#cards.element;

  async refresh(servers: ServerInfo[]): Promise<void> {
    const views = await queryServers(servers, 'http-tuple-view', async (server) => {
      const { exposedPorts } = await requestJson<{ exposedPorts: ExposedPort[] }>(
        getProxyPath(server.id, '/ports/info'),
      );
      return exposedPorts.map((port) => ({ ...port, server }));
    });
    await this.#cards.show(views);
  }
}

function createCard(first: View): Card<View> {
  let view = first;
  const title = $('<strong>');
  const link = $('<a target="_blank" rel="noopener">').append(
    $('<span>').text(text('windows.viewer')),
    createIcon('external-link'),
  );
  const windowText = createHint('');
  const size = $('<span>');
  const preview = new AsyncResult();
  const showPreview = async (): Promise<void> => {
    if (details.prop('open'))
      await preview.poll(
        () => fetchLastTuples(view),
        (tuples) => createDataTable(tuples.map((tuple) => (isRecord(tuple) ? tuple : { tuple }))),
      );
  };
  const details = createCollapsible([size], preview.element).on('toggle', () => void showPreview());
  const heading = $('<div class="datagate-line">').append(title, link);
  return {
    element: $('<div class="datagate-card">').append(heading, windowText, details),
    update(latest) {
      view = latest;
      const { server, contextPaths, tupleCount, partitionCount } = view;
      const partitions = partitionCount > 0 ? ` · ${formatCount('windows.partitions', partitionCount)}` : '';
      title.text(formatWithPort(view.operatorName, server));
      link.attr(
        'href',
        `${getBrowserUrl(server)}/streamsx.inet.resources/#view=${encodeURIComponent(contextPaths.tuples)}`,
      );
      windowText.text(`${view.portName} · ${view.window}`);
      size.text(formatCount('windows.tuples', tupleCount) + partitions);
      return showPreview();
    },
  };
}

async function fetchLastTuples({ server, contextPaths, tupleCount }: View): Promise<unknown[]> {
  const query = `limit=${PREVIEW_TUPLES}&offset=${Math.max(0, tupleCount - PREVIEW_TUPLES)}`;
  return requestJson(getProxyPath(server.id, `${contextPaths.tuples}?${query}`));
}
