import { getErrorMessage } from '../../../lib/errors';
import { isRecord } from '../../../lib/json/objects';
import { parseMessageJson } from '../../../lib/json/parse';
import { writeJson } from '../../../lib/json/write';
import { Cursor } from '../avro/cursor';
import { compileAvroDecoder, type Decoder } from '../avro/decoder';
import type { Settings } from '../plugin';
import { parseViewSchema, toSchemaJson } from '../schema';
import { createFormatError } from '../settings';
import type { BuiltInFormat } from './format';

export const avro: BuiltInFormat = {
  name: 'avro',
  description: 'One binary Avro record an event. A container file is split into its records on upload.',
  settings: {
    writer_schema: 'The Avro schema of events that have no "schema" header. By default the view\'s.',
  },

  // A `fixed` field is a bytes column, which alone would be decoded with a length prefix.
  getImpliedSettings(schema): Settings {
    const json = typeof schema === 'string' ? schema : writeJson(schema);
    return /"type"\s*:\s*"fixed"/.test(json) ? { writer_schema: json } : {};
  },

  getDefaultColumns: (settings) =>
    settings.writer_schema === undefined ? undefined : parseViewSchema(settings.writer_schema),

  create(settings, schema) {
    if (settings.writer_schema !== undefined) compileWriterSchema(settings.writer_schema);
    const defaultWriterSchema = settings.writer_schema ?? JSON.stringify(toSchemaJson(schema));
    let cached: { writer: string; decode: Decoder } | undefined;
    return {
      parse({ body, headers }) {
        const writer = headers.schema ?? defaultWriterSchema;
        if (cached?.writer !== writer) cached = { writer, decode: compileWriterSchema(writer) };
        const cursor = new Cursor(body);
        const record = cached.decode(cursor, 0);
        if (cursor.offset < body.length)
          throw new Error(
            `${body.length - cursor.offset} bytes follow the Avro record: it was written with another schema.`,
          );
        if (!isRecord(record)) throw new Error('The Avro value is not a record.');
        return record;
      },
    };
  },
};

function compileWriterSchema(schema: string): Decoder {
  try {
    return compileAvroDecoder(parseMessageJson(schema));
  } catch (error) {
    throw createFormatError(
      `The writer's schema cannot be used. ${getErrorMessage(error)} Give it in writer_schema or in the event header "schema".`,
    );
  }
}
