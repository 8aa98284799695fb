// The part of the editor's API that the dialogs and the sidebar use.

declare module '*.css';

interface EditorNode {
  id: string;
  type: string;
  [property: string]: unknown;
}

interface EditorNotice {
  close(): void;
}

interface NoticeOptions {
  type?: 'success' | 'warning' | 'error' | 'compact';
  modal?: boolean;
  fixed?: boolean;
  buttons?: { text: string; class?: string; click(): void }[];
}

interface TrayOptions {
  title: string;
  width: number;
  buttons: { id: string; class: string; text: string; click(): void }[];
  open(tray: JQuery): void;
  close(): void;
}

interface SidebarTab {
  id: string;
  name: string;
  label: string;
  iconClass: string;
  content: JQuery;
  pinned?: boolean;
  enableOnEdit?: boolean;
  action?: string;
  onchange?(): void;
}

declare const RED: {
  _(key: string, values?: Record<string, unknown>): string;
  actions: { add(name: string, handler: () => void): void };
  clipboard: { copyText(text: string, near?: JQuery, messageKey?: string): void };
  events: { on(name: string, listener: () => void): void };
  nodes: {
    node(id: string): EditorNode | null | undefined;
    eachNode(visit: (node: EditorNode) => void): void;
    eachConfig(visit: (node: EditorNode) => void): void;
  };
  /** A string is taken as HTML, so pass users' text inside an element. */
  notify(content: JQuery, options?: NoticeOptions): EditorNotice;
  plugins: { registerPlugin(id: string, plugin: { onadd(): void; onremove?(): void }): void };
  settings: { httpNodeRoot?: string; user?: { anonymous?: boolean } };
  sidebar: { addTab(tab: SidebarTab): void; removeTab(id: string): void; show(id: string): void };
  tray: { show(options: TrayOptions): void; close(): void };
  user: { hasPermission(permission: string): boolean };
  view: { reveal(id: string): void };
};

interface JQuery {
  editableList(options: object): JQuery;
  editableList(method: 'empty'): void;
  editableList(method: 'addItems', items: object[]): void;
}
