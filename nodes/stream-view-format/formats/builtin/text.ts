import { createNullRecord } from '../names';
import { createFormatError } from '../settings';
import type { BuiltInFormat } from './format';

export const text: BuiltInFormat = {
  name: 'text',
  description: 'Each event as one text column.',
  schema: 'body string not null',

  create(_settings, schema) {
    const [column] = schema;
    if (!column || schema.length > 1)
      throw createFormatError(
        'The text format fills exactly one column; for more, choose csv, json or grok.',
      );
    const template = createNullRecord(schema);
    const isBinary = column.type.kind === 'bytes';
    return {
      parse(event) {
        const record = { ...template };
        record[column.name] = isBinary ? event.body : event.text;
        return record;
      },
    };
  },
};
