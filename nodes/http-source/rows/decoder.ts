import { GatewayError, getErrorMessage } from '../../lib/errors';
import { toMessageValue } from '../../lib/json/copy';
import { parseSchema } from '../../lib/schema/parse';
import { decodeText, getCharset } from '../../lib/text';
import type { Settings } from '../options';
import type { HttpResponse } from '../request/transport';
import { splitBinary } from './binary';
import { createCsvParser } from './csv';
import { DroppedFieldFinder } from './dropped-fields';
import { createJsonParser, needsCopy, parseTextPage } from './json';
import type { PageContent, PageParser } from './records';
import { createRecordConverter, getRowSchema } from './row-schema';
import { createXmlParser } from './xml';

export type { PageContent } from './records';

const CHARSETS_BY_BOM = new Map([
  ['fffe', 'utf-16le'],
  ['feff', 'utf-16be'],
  ['efbb', 'utf-8'],
]);
const XML_ENCODING = /^<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)/;

/** Converts a response to records, and a record to a row. */
export class PageDecoder {
  /** Returns a row that shares no object with another. Throws if the schema rejects the record. */
  readonly toRow: (record: unknown) => unknown;
  /** Undefined without a schema. */
  readonly droppedFields: DroppedFieldFinder | undefined;
  readonly #parse: PageParser;

  /** With `exact`, JSON records keep large numbers as `ExactNumber` even if there is no schema. */
  constructor(
    private readonly settings: Settings,
    { exact = false } = {},
  ) {
    const { format } = settings;
    const isCopied = format === 'xml' || (format === 'json' && (exact || needsCopy(settings)));
    const schema = getRowSchema(settings);
    if (schema.definition !== undefined)
      this.droppedFields = new DroppedFieldFinder({ kind: 'record', fields: parseSchema(schema.definition) });
    this.toRow = createRecordConverter(schema, isCopied ? toMessageValue : (record) => record);
    if (format === 'json') this.#parse = createJsonParser(settings, isCopied, exact);
    else if (format === 'csv') this.#parse = createCsvParser(settings);
    else if (format === 'xml') this.#parse = createXmlParser(settings);
    else this.#parse = (text) => parseTextPage(text, settings);
  }

  async decodeResponse(response: HttpResponse): Promise<PageContent> {
    const { format, chunkBytes } = this.settings;
    if (format === 'binary') return splitBinary(response, chunkBytes);
    return this.decode(this.getText(response)).catch((error: unknown) => {
      const declaredFormat = /^\w+\/(?:\w+\+)?(csv|xml)\b/i
        .exec(response.getHeader('content-type') ?? '')?.[1]
        ?.toLowerCase();
      if (format !== 'json' || !declaredFormat) throw error;
      throw new GatewayError('invalid_input', `${getErrorMessage(error)}; set format to ${declaredFormat}`);
    });
  }

  async decode(text: string): Promise<PageContent> {
    return /\S/.test(text) ? this.#parse(text) : { records: [], size: 0, document: undefined };
  }

  /** Throws if the body is not valid in its charset. */
  getText(response: HttpResponse): string {
    const { bytes } = response;
    const charset =
      this.settings.charset ??
      CHARSETS_BY_BOM.get(bytes.toString('hex', 0, 2)) ??
      getCharset(response.getHeader('content-type')) ??
      XML_ENCODING.exec(bytes.toString('latin1', 0, 200))?.[1];
    try {
      return decodeText(bytes, charset);
    } catch (cause) {
      const message = `the response is not valid ${charset ?? 'UTF-8'}; declare the charset in its Content-Type, or set the charset option`;
      throw new GatewayError('invalid_charset', message, { cause });
    }
  }
}
