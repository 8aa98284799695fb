import { parseSchema } from '../../../lib/schema/parse';
import { createSyslogParser, SYSLOG_FIELDS } from '../logs/syslog-line';
import { parseSyslogTime } from '../logs/syslog-time';
import { createFormatError } from '../settings';
import type { BuiltInFormat, PositionalParser } from './format';
import { GROK_SETTINGS, getGrokColumns, createGrokParser } from './grok';

const SCHEMA =
  'timestamp string, logsource string, program string, message string, pid string, time timestamp';

export const syslog: BuiltInFormat = {
  name: 'syslog',
  description: 'Syslog lines, as in RFC 3164 and RFC 5424.',
  schema: SCHEMA,
  settings: { ...GROK_SETTINGS, pattern: 'A grok pattern, for lines that follow neither RFC.' },

  getDefaultColumns(settings) {
    if (settings.pattern === undefined) return undefined;
    const defaultFields = parseSchema(SCHEMA);
    return [
      ...defaultFields,
      ...getGrokColumns(settings).filter(({ name }) => !defaultFields.some((field) => field.name === name)),
    ];
  },

  create(settings, schema) {
    if (settings.pattern !== undefined) return addTimeField(createGrokParser(settings, schema));
    const unknownColumn = schema.find(({ name }) => !SYSLOG_FIELDS.includes(name.toLowerCase()));
    if (unknownColumn)
      throw createFormatError(
        `A syslog line has no field "${unknownColumn.name}"; choose among ${SYSLOG_FIELDS.join(', ')}.`,
      );
    const parseLine = createSyslogParser(
      schema.some(({ name, type }) => name === 'timestamp' && type.kind === 'timestamp'),
    );
    return {
      fieldNames: SYSLOG_FIELDS,
      parseValues: ({ text, timestamp }) => parseLine(text.trimEnd(), timestamp),
    };
  },
};

/** Derives `time` from `timestamp`, unless the pattern captures it. */
function addTimeField(parser: PositionalParser): PositionalParser {
  const { fieldNames } = parser;
  const timestampIndex = fieldNames.indexOf('timestamp');
  const timeIndex = fieldNames.findIndex((name) => name.toLowerCase() === 'time');
  return {
    fieldNames,
    parseValues(event) {
      const values = parser.parseValues(event)!;
      const timestamp = values[timestampIndex];
      if (timeIndex !== -1 && typeof timestamp === 'string')
        values[timeIndex] ??= parseSyslogTime(timestamp, event.timestamp)?.time ?? timestamp;
      return values;
    },
  };
}
