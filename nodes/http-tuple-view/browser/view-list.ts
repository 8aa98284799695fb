import type { PortInfo } from '../http/port-info';
import { formatLink } from './route';
import { h, renderIfChanged } from './dom';
import { formatCount } from './strings';

/** A port's name is shown only where its node has several. */
export function getTitle(view: PortInfo, views: PortInfo[]): string {
  const hasSeveralPorts = views.some((other) => other !== view && other.operatorName === view.operatorName);
  return hasSeveralPorts ? `${view.operatorName} · ${view.portName}` : view.operatorName;
}

export function renderViewList(list: HTMLElement, views: PortInfo[], current: PortInfo | undefined): void {
  const entries = views.map((view) => ({
    title: getTitle(view, views),
    window: view.window,
    href: formatLink(view.contextPaths.tuples),
    current: view === current ? 'page' : undefined,
  }));
  renderIfChanged(list, entries, () =>
    entries.map(({ title, window, href, current: ariaCurrent }) =>
      h(
        'li',
        {},
        h(
          'a',
          { href, 'aria-current': ariaCurrent },
          h('strong', {}, title),
          h('code', {}, window),
          h('small'),
        ),
      ),
    ),
  );
  list.querySelectorAll('small').forEach((counts, index) => {
    const { tupleCount = 0, partitionCount = 0 } = views[index] ?? {};
    const partitions = partitionCount > 0 ? ` · ${formatCount('partitions', partitionCount)}` : '';
    counts.textContent = formatCount('tuples', tupleCount) + partitions;
  });
}
