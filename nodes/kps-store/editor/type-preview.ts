import {
  AsyncResult,
  confirmDeletion,
  createButton,
  createErrorMessage,
  createHint,
  type Form,
  getProxyPath,
  listServers,
  request,
  requestJson,
} from '../../lib/editor';
import type { Values } from '../../lib/options/declare';
import { parseTable } from '../definition';
import type { tableOptions } from '../options';
import type { TypePreview } from '../rest/type-preview';

type TableForm = Form<Values<typeof tableOptions>>;

const PREVIEW_PATH = '/type/preview';
const DEBOUNCE_MS = 400;

/** Shows what deploying the edited Type would do to the stored objects, and offers to purge hidden values. */
export class TypePreviewPanel {
  /** The property names of the stored Type, once a preview has loaded. */
  storedNames: string[] | undefined;
  readonly #result = new AsyncResult();
  readonly #storePath: Promise<string | undefined>;

  constructor(private readonly form: TableForm) {
    this.#storePath = findStorePath(form.node.id);
  }

  /** Adds the panel to the form, and refreshes it when the Type changes. */
  attach(): void {
    let timer: number | undefined;
    let previewedType: string | undefined;
    this.form.add(this.#result.element.attr('data-type-preview', ''));
    this.form.onChange(({ name, properties, key, readKey, database }) => {
      const type = JSON.stringify([name, properties, key, readKey, database]);
      if (type === previewedType) return;
      clearTimeout(timer);
      timer = window.setTimeout(
        () => void this.#result.show(() => this.#render()),
        previewedType ? DEBOUNCE_MS : 0,
      );
      previewedType = type;
    });
  }

  async #render(): Promise<JQuery[]> {
    const { form } = this;
    const { config, node } = form;
    const path = await this.#storePath;
    const isSameStore = config.name === node.name && (config.database || '') === (node.database || '');
    if (!path || !isSameStore || !isValid(form)) return [];
    const preview = await requestJson<TypePreview>(path + PREVIEW_PATH, { json: config });
    const { hidden, error, rowCount, checkedCount } = preview;
    this.storedNames = preview.stored;

    const createTip = (key: string, names: string[]): JQuery[] =>
      names.length > 0
        ? [createHint(form.text(`preview.${key}`, { names: names.join(', ') })).addClass('form-tips')]
        : [];
    const purgeQuery = new URLSearchParams(hidden.map((name) => ['property', name]));
    const elements = [
      ...createTip(
        'willRename',
        preview.willRename.map(({ from, to }) => `${from} → ${to}`),
      ),
      ...createTip('willHide', preview.willHide),
      ...createTip('willRestore', error ? [] : preview.willRestore),
      ...createTip('hidden', hidden).map((tip) =>
        tip.append(
          this.#createDeleteButton(
            'purge',
            'confirmPurge',
            hidden.join(', '),
            `${path}/hidden/values?${purgeQuery}`,
          ),
        ),
      ),
    ];
    if (error) {
      const message = createErrorMessage(`${form.text('preview.rejected')} ${error}`);
      if (preview.isDeployedTypeRejected)
        message.append(
          this.#createDeleteButton('clear', 'confirmClear', String(node.name), `${path}?all=true`),
        );
      elements.push(message);
    } else if (checkedCount < rowCount) {
      elements.push(createHint(form.text('preview.partial', { checked: checkedCount, total: rowCount })));
    }
    return elements.map((element) => element.css('margin-bottom', 6));
  }

  #createDeleteButton(labelKey: string, questionKey: string, subject: string, path: string): JQuery {
    const label = this.form.text(`preview.${labelKey}`);
    return createButton(label, 'trash-o', async () => {
      if (!(await confirmDeletion(this.form.text(`preview.${questionKey}`), subject, label))) return;
      await this.#result.show(() => request(path, { method: 'DELETE' }).then(() => this.#render()));
    }).css({ display: 'block', marginTop: 6 });
  }
}

/** Invalid options are reported beside their fields. */
function isValid(form: TableForm): boolean {
  try {
    parseTable(form.read());
    return true;
  } catch {
    return false;
  }
}

/** Returns the editor API path of the store that the node serves, or undefined if it is not deployed. */
async function findStorePath(nodeId: string): Promise<string | undefined> {
  for (const { id, endpoints } of await listServers().catch(() => [])) {
    const { routes = [] } = endpoints.find((endpoint) => endpoint.id === nodeId) ?? {};
    const route = routes.find(({ path }) => path.endsWith(PREVIEW_PATH));
    if (route) return getProxyPath(id, route.path.slice(0, -PREVIEW_PATH.length));
  }
  return undefined;
}
