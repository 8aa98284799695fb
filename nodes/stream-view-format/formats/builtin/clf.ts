import { parseClientFields } from '../logs/client';
import { nullIfHyphen, toIsoFromHttpTime } from '../logs/fields';
import type { StreamEvent } from '../plugin';
import { createFormatError } from '../settings';
import type { BuiltInFormat } from './format';

const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
/** The first alternative is a fast path for the usual `host - user`. */
const LINE = new RegExp(
  String.raw`^(?:([^\s,]+) (-) (\S+)|(\s*\S+ \S+ [^[]+?)) \[([^\]]+)\] ${QUOTED} (\S+) (\S+)(?: ${QUOTED}(?: ${QUOTED}(?:\s(.*))?)?|\s([^"].*))?$`,
  's',
);
const REQUEST_LINE = /^([A-Z-]+) (.+?)(?: ([A-Z]+\/[\d.]+))?$/s;
const POSITIONAL_FIELDS =
  'remote_host remote_login auth_user request_time request status content_length referrer user_agent time'.split(
    ' ',
  );
/** Filled only for a schema that names them. */
const OPTIONAL_FIELDS = ['method', 'path', 'protocol', 'extra', 'virtual_host', 'forwarded_for'];
const FIELD_NAMES = [...POSITIONAL_FIELDS, ...OPTIONAL_FIELDS];

export const clf: BuiltInFormat = {
  name: 'clf',
  description: "A web server's access log, in the common or the combined format.",
  schema:
    'remote_host string, remote_login string, auth_user string, request_time string, request string, ' +
    'status int, content_length long, referrer string, user_agent string, time timestamp',

  create(_settings, schema) {
    const names = schema.map(({ name }) => name.toLowerCase());
    const hasDetails = names.some((name) => OPTIONAL_FIELDS.includes(name));
    const unknownColumn = names.find((name) => !FIELD_NAMES.includes(name));
    const parseValues = createLineParser(hasDetails);
    if (unknownColumn === undefined) return { fieldNames: FIELD_NAMES, parseValues };

    // A misspelled name must not make the other columns read the wrong fields. `time` also suits request_time.
    const hasMovedField = names.some(
      (name, index) => name !== 'time' && FIELD_NAMES.includes(name) && name !== POSITIONAL_FIELDS[index],
    );
    if (hasMovedField || schema.length > POSITIONAL_FIELDS.length) {
      throw createFormatError(
        `An access log has no field "${unknownColumn}". Choose among ${FIELD_NAMES.join(', ')}, or name the first ${POSITIONAL_FIELDS.length} in that order.`,
      );
    }
    return { fieldNames: names, parseValues };
  },
};

/** The parser returns values in the order of `FIELD_NAMES`. */
function createLineParser(hasDetails: boolean): (event: StreamEvent) => unknown[] {
  // Consecutive lines usually have the same time.
  let cached = { text: '', iso: '' };
  return (event) => {
    const match = LINE.exec(event.text.trimEnd());
    if (!match) {
      throw new Error(
        'The line is not in the common or combined log format: host login user [time] "request" status bytes.',
      );
    }
    const client = match[4] === undefined ? undefined : parseClientFields(match[4]);
    const time = nullIfHyphen(match[5]);
    if (time !== null && time !== cached.text) cached = { text: time, iso: toIsoFromHttpTime(time) };
    const values = [
      nullIfHyphen(client?.host ?? match[1]),
      nullIfHyphen(client?.login),
      nullIfHyphen(client?.user ?? match[3]),
      time,
      nullIfHyphen(match[6]),
      nullIfHyphen(match[7]),
      nullIfHyphen(match[8]),
      nullIfHyphen(match[9]),
      nullIfHyphen(match[10]),
      time && cached.iso,
    ];
    if (!hasDetails) return values;
    const [, method, path, protocol] = REQUEST_LINE.exec(match[6]!) ?? [];
    return [
      ...values,
      method,
      path,
      protocol,
      match[11] ?? match[12],
      client?.virtualHost,
      client?.forwardedFor,
    ];
  };
}
