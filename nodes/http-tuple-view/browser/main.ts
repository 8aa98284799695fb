import 'uplot/dist/uPlot.min.css';
import './style/page.css';
import './style/view.css';
import type { PortInfo } from '../http/port-info';
import { getCurrentRoute } from './route';
import { getAuthHeaders, listViews, HttpError, saveAuthHeaders } from './api';
import { h } from './dom';
import { tryEditorLogin, createSignInForm, signOut } from './sign-in';
import { LANGUAGE, text } from './strings';
import { renderViewList, getTitle } from './view-list';
import { ViewPage } from './view-page';

const POLL_INTERVAL_MS = 2000;

/** The list of views, and the page of the view that the URL fragment names. */
class Viewer {
  readonly #list = h('ul');
  readonly #main = h('main');
  readonly #accountButton = h('button', { class: 'account' });
  #views: PortInfo[] = [];
  /** If a deploy changes `settings`, the page is recreated. */
  #current: { page: ViewPage; settings: string; filter?: string } | undefined;
  #isSigningIn = false;

  constructor() {
    const brand = h('a', { class: 'brand', href: '#' }, h('img', { src: 'icon.svg', alt: '' }), 'Datagate');
    const nav = h('nav', { 'aria-label': text('views') }, h('h2', {}, text('views')), this.#list);
    document.documentElement.lang = LANGUAGE;
    document.body.append(h('aside', {}, brand, nav, this.#accountButton), this.#main);
    addEventListener('hashchange', () => this.#renderRoute());
    this.#accountButton.addEventListener('click', () => {
      if (this.#isSigningIn) return this.#resume();
      if (!getAuthHeaders()) return void this.#showSignIn();
      signOut().then(
        () => location.reload(),
        () => alert(text('signOutFailed')),
      );
    });
  }

  async run(): Promise<never> {
    for (;;) {
      if (!this.#isSigningIn && !document.hidden) await this.#refresh();
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    }
  }

  async #refresh(): Promise<void> {
    try {
      this.#views = await listViews();
    } catch (error) {
      const status = error instanceof HttpError ? error.status : 0;
      if (status === 401) return this.#handleUnauthorized(error as HttpError);
      // Keep the page unchanged while Node-RED restarts.
      if (status !== 403 && status !== 404 && this.#views.length > 0) return;
      this.#views = [];
      renderViewList(this.#list, [], undefined);
      return this.#showMessage(
        status === 404 ? text('noViews') : status ? (error as HttpError).message : text('noServer'),
      );
    }
    this.#renderRoute();
  }

  async #handleUnauthorized(error: HttpError): Promise<void> {
    saveAuthHeaders(undefined);
    if (error.requiresAdminLogin && (await tryEditorLogin())) return this.#refresh();
    this.#views = [];
    renderViewList(this.#list, [], undefined);
    await this.#showSignIn(error);
  }

  async #showSignIn(error?: HttpError): Promise<void> {
    this.#isSigningIn = true;
    const form = await createSignInForm(error, () => this.#resume());
    this.#setContent('sign-in', form);
    this.#accountButton.textContent = text('cancel');
    this.#accountButton.hidden = error !== undefined;
    form.querySelector('input')?.focus();
  }

  #resume(): void {
    this.#isSigningIn = false;
    void this.#refresh();
  }

  #renderRoute(): void {
    if (this.#isSigningIn) return;
    this.#accountButton.hidden = false;
    this.#accountButton.textContent = text(getAuthHeaders() ? 'signOut' : 'signIn');
    const route = getCurrentRoute();
    const view = this.#views.find(({ contextPaths }) => contextPaths.tuples === route.view);
    renderViewList(this.#list, this.#views, view);
    if (route.view === undefined) return this.#setContent('list');
    if (!view) return this.#showMessage(text('noSuchView'));

    const title = getTitle(view, this.#views);
    const settings = JSON.stringify({ ...view, tupleCount: 0, partitionCount: 0 });
    if (this.#current?.settings !== settings) {
      const page = new ViewPage(view, title);
      this.#setContent('view', page.element);
      this.#current = { page, settings };
      document.title = `${title} · Datagate`;
    }
    const filter = JSON.stringify(route.partition);
    this.#current.page.update(view);
    if (this.#current.filter !== filter) this.#current.page.open(route.partition);
    this.#current.filter = filter;
  }

  #showMessage(message: string): void {
    this.#setContent('list', h('p', { class: 'card empty' }, message));
  }

  #setContent(layout: 'list' | 'view' | 'sign-in', ...content: HTMLElement[]): void {
    this.#current?.page.close();
    this.#current = undefined;
    document.title = 'Datagate';
    document.body.dataset.layout = layout;
    this.#main.replaceChildren(...content);
  }
}

void new Viewer().run();
