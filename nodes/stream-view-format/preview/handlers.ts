import { GatewayError } from '../../lib/errors';
import { formatSchema, formatType } from '../../lib/schema/types';
import { listFormats } from '../formats/registry';
import { normalizeSettings } from '../formats/settings';
import { resolveFormat } from '../formats/resolve';
import { parseEvents } from '../parser-pool/pool';
import {
  type FormatEntry,
  MAX_SAMPLE_EVENTS,
  type Preview,
  type Suggestion,
  type PreviewRequest,
} from './protocol';
import { decodeSampleEvent, type SampleEvent, getSampleEvents } from './sample';
import { type SampleParser, suggestFormat } from './suggest';

const MAX_ROWS_PER_EVENT = 20;
const MAX_BODY_EXCERPT_LENGTH = 300;

/** The handlers of the dialog's routes, by route name. */
export const HANDLERS = {
  formats: (_request: PreviewRequest, formatsDir: string): { formats: FormatEntry[] } => ({
    formats: listFormats(formatsDir).map(({ name, description, schema = [], settings, problem }) => ({
      name,
      description,
      schema: formatSchema(schema),
      settings,
      problem,
    })),
  }),

  async preview(request: PreviewRequest, formatsDir: string, signal: AbortSignal): Promise<Preview> {
    const allEvents = getSampleEvents(request, request.format.name);
    const events = allEvents.slice(0, MAX_SAMPLE_EVENTS);
    const { columns, readings } = await createSampleParser(events, formatsDir, signal)(request.format);
    return {
      columns: columns.map(({ name, type }) => ({ name, type: formatType(type) })),
      total: allEvents.length,
      events: readings.map(({ rows, error }, index) => ({
        body: decodeSampleEvent(events[index]!, normalizeSettings(request.format.settings).charset).slice(
          0,
          MAX_BODY_EXCERPT_LENGTH,
        ),
        rows: rows.slice(0, MAX_ROWS_PER_EVENT),
        error,
      })),
    };
  },

  suggest(request: PreviewRequest, formatsDir: string, signal: AbortSignal): Promise<Suggestion> {
    const events = getSampleEvents(request, undefined).slice(0, MAX_SAMPLE_EVENTS);
    if (events.length === 0) throw new GatewayError('invalid_input', 'Paste a few lines first.');
    return suggestFormat(events, request.format, createSampleParser(events, formatsDir, signal));
  },
};

function createSampleParser(events: SampleEvent[], formatsDir: string, signal: AbortSignal): SampleParser {
  const timestamp = Date.now();
  const runs = events.map(({ body, headers }) => ({ headers, timestamp, bodies: [body] }));
  return async (input) => {
    const format = resolveFormat(input, formatsDir);
    return {
      columns: format.columns,
      readings: runs.length > 0 ? await parseEvents(format, runs, { signal }) : [],
    };
  };
}
