import { GatewayError } from '../../lib/errors';
import type { Fields } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import { parseBody, getPairName, getPairValue } from '../request/request-template';
import { parseHocon, toData } from './hocon';
import type { JobOptions } from './job-options';

export interface Paging extends Fields {
  type: 'page' | 'cursor';
  field: string;
}

const FORM_CONTENT_TYPE = 'application/x-www-form-urlencoded';

/** Returns the options `method`, `headers`, `params` and `body`. */
export function convertRequest(job: JobOptions, paging: Paging | undefined, notes: Set<string>): Fields {
  const method = job.takeChoice('method', ['get', 'post'])?.toUpperCase() ?? 'GET';
  const headers = job.takeDictionary('headers');
  const body = toBodyText(job.take('body'));
  const asForm = job.takeBoolean('keep_params_as_form');
  let params = job.takeDictionary('params');
  const asParam = job.takeBoolean('keep_page_param_as_http_param');
  if (paging && (asParam || (asForm && method === 'POST'))) {
    const initialValue = params && Object.hasOwn(params, paging.field) ? params[paging.field] : undefined;
    if (paging.type === 'cursor' && initialValue && !initialValue.includes('${')) paging.start = initialValue;
    if (!initialValue?.includes('${')) params = { ...params, [paging.field]: `\${${paging.type}}` };
  }
  if (method !== 'POST') {
    if (body) notes.add('The body is left out: SeaTunnel sends one only with POST.');
    return { method, headers, params };
  }
  if (asForm === undefined && params && !body)
    notes.add(
      'The params go in the query. For a form, as older SeaTunnel sent, write keep_params_as_form = true.',
    );
  if (!asForm) return { method, headers, params, body };
  const otherHeaders = Object.entries(headers ?? {}).filter(
    ([name]) => name.toLowerCase() !== 'content-type',
  );
  return {
    method,
    headers: { ...Object.fromEntries(otherHeaders), 'Content-Type': FORM_CONTENT_TYPE },
    body: writeJson({ ...parseFormFields(body), ...params }),
  };
}

/** A HOCON body such as `{id: 1}` is converted to JSON. */
function toBodyText(body: unknown): string | undefined {
  if (typeof body !== 'string') return body === undefined ? body : writeJson(body);
  if (!/^\s*\{\s*[\p{L}\w]/u.test(body)) return body;
  try {
    const { root, skipped } = parseHocon(body);
    return skipped.length === 0 ? writeJson(toData(root)) : body;
  } catch {
    return body;
  }
}

function parseFormFields(text = ''): Fields {
  const body = parseBody(text, FORM_CONTENT_TYPE);
  const fields = body.kind === 'form' ? body.fields : [];
  if (fields.some(({ value }) => value === undefined))
    throw new GatewayError(
      'invalid_input',
      "With keep_params_as_form, the job's body must be a form or a JSON object.",
    );
  return Object.fromEntries(fields.map((pair) => [getPairName(pair), getPairValue(pair)]));
}
