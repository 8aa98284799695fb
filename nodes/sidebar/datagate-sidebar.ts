import { createErrorMessage, createHint, createIconButton, listServers } from '../lib/editor';
import { GatewayError } from '../lib/errors';
import { HealthPanel } from './health';
import { type Panel, text } from './panel';
import { SignInForm } from './sign-in';
import { StoresPanel } from './stores/panel';
import { StreamsPanel } from './streams/panel';
import { WindowsPanel } from './windows';
import './sidebar.css';

const TAB = 'datagate';
const REFRESH_MS = 2000;

/** The tabbed panels. Only the visible one is refreshed. */
class Sidebar {
  readonly element = $('<div class="datagate-sidebar">');
  readonly #errorElement = $('<div>');
  readonly #signInForm = new SignInForm(() => this.refresh());
  readonly #tabs = $('<div class="datagate-tabs button-group" role="tablist">');
  readonly #panels: Record<string, Panel> = {
    windows: new WindowsPanel(),
    stores: new StoresPanel(),
    streams: new StreamsPanel(),
    health: new HealthPanel(),
  };
  readonly #refreshingPanels = new Set<Panel>();
  #current: Panel | undefined;

  constructor() {
    const body = $('<div class="datagate-body">').append(this.#signInForm.element, this.#errorElement);
    for (const [name, panel] of Object.entries(this.#panels)) {
      const tab = $('<button type="button" role="tab" class="red-ui-button toggle">').text(
        text(`${name}.title`),
      );
      this.#tabs.append(tab.attr('data-panel', name).on('click', () => this.#select(name)));
      body.append(panel.element.attr({ role: 'tabpanel', 'aria-label': tab.text() }));
    }
    const expand = createIconButton(text('expand'), 'expand', () => this.#openInTray()).addClass(
      'datagate-expand',
    );
    const toolbar = $('<div class="datagate-toolbar">').append(this.#tabs, expand);
    if (RED.user.hasPermission('datagate.read')) this.element.append(toolbar, body);
    else this.element.append($('<div class="datagate-body">').append(createHint(text('forbidden'))));
    this.#select('windows');
  }

  async refresh(): Promise<void> {
    const panel = this.#current;
    if (!panel || document.hidden || !this.#tabs.is(':visible') || this.#refreshingPanels.has(panel)) return;
    this.#refreshingPanels.add(panel);
    try {
      await panel.refresh(this.#signInForm.update(await listServers()));
      this.#errorElement.empty();
    } catch (error) {
      if (error instanceof GatewayError && error.code === 'unauthorized') this.#signInForm.discardLogin();
      this.#errorElement.empty().append(createErrorMessage(error));
    }
    this.#refreshingPanels.delete(panel);
  }

  /** Moves the panels, with their state, into a full-size tray until it is closed. */
  #openInTray(): void {
    const sidebarTab = this.element.parent();
    const placeholder = $('<div class="datagate-body">').append(createHint(text('expanded')));
    RED.tray.show({
      title: text('name'),
      width: Infinity,
      // Node-RED presses the button with this id on Ctrl+Escape.
      buttons: [
        { id: 'node-dialog-cancel', class: 'primary', text: text('close'), click: () => RED.tray.close() },
      ],
      open: (tray) => {
        tray.find('.red-ui-tray-body').append(this.element.addClass('datagate-expanded'));
        sidebarTab.append($('<div class="datagate-sidebar">').append(placeholder));
      },
      // Called before the tray is removed, which would discard the panels' event handlers.
      close: () => {
        // After a login, a new sidebar has replaced the placeholder.
        if (placeholder.parent().is(sidebarTab.children()))
          sidebarTab.empty().append(this.element.removeClass('datagate-expanded'));
      },
    });
  }

  #select(selectedName: string): void {
    for (const [name, panel] of Object.entries(this.#panels)) {
      const selected = name === selectedName;
      panel.element.prop('hidden', !selected);
      this.#tabs
        .children(`[data-panel=${name}]`)
        .toggleClass('selected', selected)
        .attr('aria-selected', String(selected));
    }
    this.#current = this.#panels[selectedName];
    this.#errorElement.empty();
    void this.refresh();
  }
}

export default function register(id: string): void {
  let timer: number | undefined;
  RED.plugins.registerPlugin(id, {
    onadd() {
      const content = $('<div class="datagate-tab">');
      let sidebar: Sidebar;
      // The available actions depend on the user's permissions.
      const build = (): void => void content.empty().append((sidebar = new Sidebar()).element);
      const refresh = (): void => void sidebar.refresh();
      build();
      RED.events.on('login', build);
      RED.actions.add('datagate:show-sidebar', () => RED.sidebar.show(TAB));
      RED.sidebar.addTab({
        id: TAB,
        name: text('name'),
        label: text('label'),
        iconClass: 'fa fa-table',
        action: 'datagate:show-sidebar',
        pinned: true,
        enableOnEdit: true,
        content,
        // Node-RED calls this before the tab is visible.
        onchange: () => setTimeout(refresh),
      });
      timer = window.setInterval(refresh, REFRESH_MS);
    },
    onremove() {
      clearInterval(timer);
      RED.sidebar.removeTab(TAB);
    },
  });
}
