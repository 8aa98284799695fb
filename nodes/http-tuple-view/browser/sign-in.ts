import {
  type AuthHeaders,
  getAuthHeaders,
  listViews,
  HttpError,
  saveAuthHeaders,
  request,
  resolveUrl,
} from './api';
import { h } from './dom';
import { text } from './strings';

function toBearerHeaders(token: string): AuthHeaders {
  return { Authorization: `Bearer ${token}` };
}

async function trySignIn(headers: AuthHeaders): Promise<boolean> {
  const isAuthorized = await listViews(headers).then(Boolean, () => false);
  if (isAuthorized) saveAuthHeaders(headers);
  return isAuthorized;
}

/** The access tokens that Node-RED editors of this origin have stored. */
function listEditorTokens(): string[] {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith('auth-tokens'))
    .flatMap((key) => JSON.parse(localStorage.getItem(key) ?? 'null')?.access_token ?? []);
}

/** Signs in with the editor's login, if this browser has one. */
export async function tryEditorLogin(): Promise<boolean> {
  for (const token of listEditorTokens()) if (await trySignIn(toBearerHeaders(token))) return true;
  return false;
}

/**
 * Revokes the page's Node-RED login, and the editor's, with which the page would sign in again.
 * Rejects if the server does not confirm it.
 */
export async function signOut(): Promise<void> {
  const ownToken = getAuthHeaders()?.Authorization?.replace('Bearer ', '');
  for (const token of new Set([ownToken ?? [], listEditorTokens()].flat())) await revokeToken(token);
  saveAuthHeaders(undefined);
}

async function revokeToken(token: string): Promise<void> {
  const headers = toBearerHeaders(token);
  const response = await request('/streamsx.inet.resources/session', { headers }).catch((error: unknown) => {
    // The token gives no access here: it has expired, or belongs to another Node-RED.
    if (error instanceof HttpError && [401, 403].includes(error.status)) return undefined;
    throw error;
  });
  const revokePath: string | undefined = (await response?.json())?.revokePath;
  if (revokePath)
    await request(revokePath, { method: 'POST', headers, body: new URLSearchParams({ token }) });
}

async function supportsPasswordLogin(): Promise<boolean> {
  const login = (await fetch(resolveUrl('/auth/login'))
    .then((response) => response.json())
    .catch(() => undefined)) as { type?: string } | undefined;
  return login?.type === 'credentials';
}

async function logIn(username: string, password: string): Promise<AuthHeaders | undefined> {
  const body = new URLSearchParams({
    client_id: 'node-red-editor',
    grant_type: 'password',
    scope: 'datagate.read',
    username,
    password,
  });
  const response = await fetch(resolveUrl('/auth/token'), { method: 'POST', body });
  return response.ok
    ? toBearerHeaders(((await response.json()) as { access_token: string }).access_token)
    : undefined;
}

/** Views can be public, so a token is valid only if it lists more views than an anonymous request. */
async function tryToken(token: string): Promise<AuthHeaders | undefined> {
  const countViews = (headers: AuthHeaders): Promise<number> =>
    listViews(headers).then(
      (views) => views.length,
      () => 0,
    );
  const anonymousViewCount = await countViews({});
  for (const headers of [{ 'X-Auth-Token': token }, toBearerHeaders(token)]) {
    if ((await countViews(headers)) > anonymousViewCount) return headers;
  }
  return undefined;
}

/** Asks for a token, and for a user name and password if Node-RED's login grants access. */
export async function createSignInForm(
  error: HttpError | undefined,
  onDone: () => void,
): Promise<HTMLElement> {
  const createField = (name: 'username' | 'password' | 'token', autocomplete: string): HTMLElement =>
    h(
      'label',
      {},
      text(name),
      h('input', { name, autocomplete, type: name === 'username' ? 'text' : 'password' }),
    );
  const usesPassword = error?.requiresAdminLogin !== false && (await supportsPasswordLogin());
  const errorElement = h('p', { class: 'problem', role: 'alert' });
  const form = h(
    'form',
    { class: 'card sign-in' },
    h('h1', {}, text('signIn')),
    h('p', {}, text(usesPassword ? 'signInWithLogin' : 'signInWithToken')),
    usesPassword && createField('username', 'username'),
    usesPassword && createField('password', 'current-password'),
    createField('token', 'off'),
    errorElement,
    h('button', { class: 'primary' }, text('signIn')),
  );

  const submit = async (): Promise<void> => {
    const getValue = (name: string): string =>
      form.querySelector<HTMLInputElement>(`[name=${name}]`)?.value ?? '';
    const token = getValue('token').trim();
    const attempt =
      token || !usesPassword ? tryToken(token) : logIn(getValue('username'), getValue('password'));
    const headers = await attempt.catch(() => undefined);
    if (headers && (await trySignIn(headers))) onDone();
    else errorElement.textContent = text('notAccepted');
  };
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    void submit();
  });
  return form;
}
