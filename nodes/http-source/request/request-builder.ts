import { GatewayError } from '../../lib/errors';
import type { Settings } from '../options';
import { parseUrl } from './checks';
import { type RequestTemplate, createRequestTemplate, type Pair, insertVariable } from './request-template';
import { getRowSelection } from './selection';
import {
  escapeXml,
  renderText,
  renderAddress,
  renderJson,
  isUnsetPlaceholder,
  type TemplateParts,
  listPlaceholders,
  parseTemplate,
  type PlaceholderValues,
} from './placeholders';

export interface Request {
  url: URL;
  method: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body: string | undefined;
  /** The origin that may receive the headers, the body and the credentials. */
  trustedOrigin: string;
}

type Renderer<T> = (values: PlaceholderValues) => T;

/** Renders the node's request template for each page. */
export class RequestBuilder {
  /** The message properties that the template references. */
  readonly messagePaths: string[];
  /** The parts of the template that select rows. */
  readonly selection: RequestTemplate;
  /** The message properties that `selection` references. */
  readonly subjectPaths: string[];
  /** For each variable, the configured value that it replaced. It is sent while the variable has no value. */
  readonly initialValues: Record<string, unknown> = {};
  readonly #variablesByName = new Map<string, string>();
  readonly #method: string;
  readonly #address: TemplateParts;
  readonly #query: Renderer<string>;
  readonly #headers: { name: string; parts: TemplateParts }[];
  readonly #body: Renderer<string> | undefined;

  constructor(settings: Settings) {
    const template = createRequestTemplate(settings);
    this.selection = getRowSelection(template, settings);
    this.#insertVariables(template, settings);
    const { address, query, headers, body } = template;
    this.#method = settings.method;
    this.#address = this.#parseTemplate(address);
    this.#query = this.#compilePairs(query);
    this.#headers = headers.map(({ name, value = '' }) => ({ name, parts: this.#parseTemplate(value) }));
    if (body?.kind === 'form') this.#body = this.#compilePairs(body.fields);
    else if (body) this.#body = this.#compileBody(body.kind, body.text);
    this.messagePaths = this.#listPlaceholderNames(template, 'message');
    this.subjectPaths = this.#listPlaceholderNames(this.selection, 'message');
  }

  build(values: PlaceholderValues): Request {
    const url = parseUrl(renderAddress(this.#address, values));
    url.search = [url.search.slice(1), this.#query(values)].filter(Boolean).join('&');
    const headers = this.#headers
      .filter(({ parts }) => !isUnsetPlaceholder(parts, values))
      .map(({ name, parts }) => [name, validateHeaderValue(name, renderText(parts, values))]);
    const body = this.#body?.(values);
    return {
      url,
      method: this.#method,
      headers: Object.fromEntries(headers),
      body,
      trustedOrigin: url.origin,
    };
  }

  #insertVariables(template: RequestTemplate, { paging, incremental }: Settings): void {
    const fields = new Map<string, string | undefined>();
    if (paging && ['page', 'offset', 'cursor'].includes(paging.type))
      fields.set(paging.type, paging.field ?? paging.type);
    if (incremental?.field !== undefined) fields.set('checkpoint', incremental.param);
    for (const variable of ['page', 'offset', 'cursor', 'checkpoint'])
      this.#variablesByName.set(variable, variable);
    for (const [variable, field] of fields) this.#variablesByName.set(field ?? variable, variable);
    // `page` has a value with every paging type. The other variables need their option.
    const usedVariables = this.#listPlaceholderNames(template, 'variable');
    const unboundVariable = usedVariables.find((variable) => !fields.has(variable) && variable !== 'page');
    if (unboundVariable) {
      const remedy =
        unboundVariable === 'checkpoint'
          ? 'set incremental.field'
          : `set the paging type to ${unboundVariable}`;
      throw new GatewayError('invalid_option', `The request uses \${${unboundVariable}}; ${remedy}.`);
    }
    for (const [variable, field] of fields) {
      if (field !== undefined && !usedVariables.includes(variable))
        this.initialValues[variable] = insertVariable(template, field, variable);
    }
  }

  #listPlaceholderNames(
    { address, query, headers, body }: RequestTemplate,
    source: 'message' | 'variable',
  ): string[] {
    const pairs = [...query, ...headers, ...(body?.kind === 'form' ? body.fields : [])];
    const texts = pairs.flatMap(({ name, value = '' }) => [name, value]);
    const placeholders = [address, ...texts, body && body.kind !== 'form' ? body.text : ''].flatMap((text) =>
      listPlaceholders(this.#parseTemplate(text)),
    );
    return [
      ...new Set(placeholders.filter((placeholder) => placeholder.source === source).map(({ name }) => name)),
    ];
  }

  #parseTemplate(text: string): TemplateParts {
    return parseTemplate(text, this.#variablesByName);
  }

  #compilePairs(pairs: Pair[]): Renderer<string> {
    const compiled = pairs.map(({ name, value, encoded }) => {
      const split = (text: string): TemplateParts =>
        this.#parseTemplate(text).map((part) =>
          typeof part === 'string' && !encoded ? encodeURIComponent(part) : part,
        );
      const parts = split(value ?? '');
      return { parts, whole: [...split(name), value === undefined ? '' : '=', ...parts] };
    });
    return (values) =>
      compiled
        .filter(({ parts }) => !isUnsetPlaceholder(parts, values))
        .map(({ whole }) => renderText(whole, values, encodeURIComponent))
        .join('&');
  }

  #compileBody(kind: 'json' | 'xml' | 'text', text: string): Renderer<string> {
    const parts = this.#parseTemplate(text);
    if (kind !== 'json') return (values) => renderText(parts, values, kind === 'xml' ? escapeXml : String);
    // An unset `"${cursor}"` becomes null, because few APIs accept an empty string as the first cursor.
    const replaceUnsetWithNull = (values: PlaceholderValues): string =>
      text.replace(/(?<!\\)"(\$\{[^\s{}]+\})"/g, (quoted, inner: string) =>
        isUnsetPlaceholder(this.#parseTemplate(inner), values) ? 'null' : quoted,
      );
    return (values) => renderJson(this.#parseTemplate(replaceUnsetWithNull(values)), values);
  }
}

export function validateHeaderValue(name: string, value: string): string {
  if (/[^\t\x20-\x7e\x80-\xff]/.test(value))
    throw new GatewayError(
      'invalid_input',
      `the header "${name}" contains a line break or another character that HTTP forbids`,
    );
  return value;
}
