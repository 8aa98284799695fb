import { createButton, type ServerInfo, createHint } from '../lib/editor';
import { type Endpoint, getCredentialHeaders } from '../lib/editor/api';
import { text } from './panel';

/** Requests the endpoints' own credentials from a user who is not signed in to the editor. */
export class SignInForm {
  readonly element = $('<details class="datagate-sign-in" hidden>');
  readonly #fields = $('<div>');
  readonly #userInput = $('<input type="text" autocomplete="username">');
  readonly #passwordInput = createPasswordInput();
  /** By endpoint id. */
  readonly #tokenInputs = new Map<string, JQuery>();
  #renderedState = '';

  constructor(onSubmit: () => unknown) {
    const submit = (): unknown => {
      this.#storeCredentials();
      return onSubmit();
    };
    this.#fields.on('keydown', ({ key }) => {
      if (key === 'Enter') submit();
    });
    this.element.append(
      $('<summary>').text(text('signIn.title')),
      createHint(text('signIn.hint')),
      this.#fields,
      createButton(text('signIn.submit'), 'key', submit),
    );
  }

  /** Renders a field for each credential, and returns `servers` with only the endpoints that can be read. */
  update(servers: ServerInfo[]): ServerInfo[] {
    const endpoints = servers.flatMap((server) => server.endpoints);
    const needsLogin = endpoints.some(({ credentials }) => credentials?.needsLogin);
    const tokenEndpoints = endpoints.filter(({ credentials }) => credentials?.tokenLevel);
    const state = JSON.stringify([needsLogin, tokenEndpoints, endpoints.every(isReadable)]);
    if (state !== this.#renderedState) {
      this.#renderedState = state;
      this.#fields.find('input').detach();
      this.#fields.empty();
      if (needsLogin) {
        this.#appendField(text('signIn.user'), this.#userInput);
        this.#appendField(text('signIn.password'), this.#passwordInput);
      }
      for (const endpoint of tokenEndpoints) this.#appendTokenField(endpoint);
      this.element.prop({
        hidden: !needsLogin && tokenEndpoints.length === 0,
        open: !endpoints.every(isReadable),
      });
    }
    return servers.map((server) => ({ ...server, endpoints: server.endpoints.filter(isReadable) }));
  }

  /** Called after a 401 response, so that the refresh timer does not repeat a wrong password. */
  discardLogin(): void {
    delete getCredentialHeaders().Authorization;
  }

  #appendTokenField({ id, name, credentials }: Endpoint): void {
    const input = this.#tokenInputs.get(id) ?? createPasswordInput();
    this.#tokenInputs.set(id, input);
    this.#appendField(text('signIn.token', { name }), input, text(`signIn.level.${credentials?.tokenLevel}`));
  }

  #appendField(label: string, input: JQuery, hint = ''): void {
    this.#fields.append($('<label>').append($('<span>').text(label), $('<small>').text(hint), input));
  }

  #storeCredentials(): void {
    const headers = getCredentialHeaders();
    const tokens = Array.from(this.#tokenInputs, ([id, input]) => [id, String(input.val()).trim()]);
    headers['X-Datagate-Tokens'] = new URLSearchParams(tokens).toString();
    const [user, password] = [this.#userInput.val(), this.#passwordInput.val()].map(String);
    if (!user) return this.discardLogin();
    headers.Authorization = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
  }
}

function createPasswordInput(): JQuery {
  return $('<input type="password" autocomplete="off">');
}

function isReadable({ credentials }: Endpoint): boolean {
  return !credentials?.needsToken && (!credentials?.needsLogin || 'Authorization' in getCredentialHeaders());
}
