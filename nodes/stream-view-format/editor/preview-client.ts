import { type Form, requestJson } from '../../lib/editor';
import type { NodeOptions } from '../options';
import { type PreviewResponse, PREVIEW_PATH, type Sample, type PreviewRequest } from '../preview/protocol';

/** Sends the dialog's current format to the runtime. Rejects if the format or the sample is invalid. */
export async function requestPreview<T extends object>(
  route: 'formats' | 'preview' | 'suggest',
  form: Form<NodeOptions>,
  sample: Sample = '',
): Promise<T> {
  const response = await requestJson<PreviewResponse<T>>(`${PREVIEW_PATH}/${route}`, {
    json: createPreviewRequest(form, sample),
  });
  if ('problem' in response) throw new Error(response.problem);
  return response;
}

export function createPreviewRequest({ values }: Form<NodeOptions>, sample: Sample): PreviewRequest {
  const { catalog, format = '', schema, settings, split } = values;
  return { catalog, format: { name: format, schema, settings }, sample, split };
}
