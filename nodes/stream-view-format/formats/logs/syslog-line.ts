/** Parses RFC 5424 lines, and RFC 3164 lines with the variations that devices write. */
import { type Fields, getOwn, setOwn } from '../../../lib/json/objects';
import { nullIfHyphen } from './fields';
import { formatDate, parseSyslogTime } from './syslog-time';

const ISO_TIME = String.raw`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?`;
const PARAMETER = String.raw` ([^\s="\]]+)="([^"\\]*(?:\\.[^"\\]*)*)"`;
const PRIORITY = /^<(\d{1,3})>/;
const MAX_PRIORITY = 191;
const RFC_5424 = new RegExp(
  String.raw`^(?:(?<version>[1-9]\d?) |(?!-))(?<timestamp>-|${ISO_TIME}) (?<host>\S+) (?<program>\S*[^\s:]) (?<pid>\S+) (?<id>\S+) (?<data>-|(?:\[[^\s="\]]+(?:${PARAMETER})*\])+)(?: \ufeff?(?<message>.*))?$`,
  's',
);
const DATA_PART = new RegExp(String.raw`\[([^\s="\]]+)|${PARAMETER}`, 'gs');
/** A fast path for `Feb  3 04:05:06 host program[7]: `. A zone name or a year cannot match this host. */
const COMMON_HEADER = /^([A-Z][a-z]{2} [ \d]\d) (\d\d:\d\d:\d\d) ([a-z][\w.-]*) ([\w./-]+)(?:\[(\d+)\])?: /;
/** Cisco writes a sequence number, the host and a clock status mark before the timestamp. */
const DEVICE_PREFIX = /^ ?(?:\d*: )?(?:([A-Za-z][\w.-]*): )?(?:\d+: )?[*.]?/;
/** Fortinet writes the header as key=value pairs. */
const KEY_VALUE_HEADER = /^date=(\d{4}-\d\d-\d\d) time=(\d\d:\d\d:\d\d) (?:devname="?([^\s"]+))?/;
/** A word that ends with a colon is a program, except before syslogd's own message, which has none. */
const HOST =
  /^(?!(?:DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL) )([\p{L}\d_:(-][\p{L}\d_.:%@/()-]*?)(?:(?<!:)(?: :(?= ))?|(?<=::)|:(?= last message repeated))(?: +|$)/u;
const NAME = String.raw`[\p{L}\d_%/(<@.-][^\s[\]{}"'=,]*`;
/** Marks a sentence, such as `error in worker[3]: …`, as opposed to a program's name. */
const PREPOSITION = '(?:at|by|for|from|in|of|on|to|with)';
/** `program:`, or `program[pid]` where the program may have spaces and the colon is optional. */
const TAG = new RegExp(
  String.raw`^(?:(${NAME}):(?: |$)|(${NAME})\[([^\s\]]+)\](?::? |:?$|(?<=\d\]):)|(${NAME}(?<!:)(?: (?!${PREPOSITION} )${NAME}(?<!:)){1,3})\[(\d+)\]: ?)`,
  'u',
);

type LineFields = Record<string, string | undefined>;

export const SYSLOG_FIELDS =
  'timestamp logsource program message pid time priority facility severity version msg_id structured_data'.split(
    ' ',
  );

/** The parser returns values in the order of `SYSLOG_FIELDS`. With `hasTypedTimestamp`, `timestamp` equals `time`. */
export function createSyslogParser(
  hasTypedTimestamp: boolean,
): (text: string, arrivalTime: number) => unknown[] {
  // Consecutive lines usually have the same date and arrival time.
  let cached: { day: string; arrivalTime: number; date: string | undefined } | undefined;

  function parseCommonLine(line: string, arrivalTime: number): LineFields | undefined {
    const match = COMMON_HEADER.exec(line);
    if (!match) return undefined;
    const day = match[1]!;
    if (cached?.day !== day || cached.arrivalTime !== arrivalTime)
      cached = {
        day,
        arrivalTime,
        date: formatDate(undefined, day.slice(0, 3), day.slice(3).trim(), arrivalTime),
      };
    if (cached.date === undefined) return undefined;
    return {
      timestamp: line.slice(0, 'Feb  3 04:05:06'.length),
      time: `${cached.date}T${match[2]}`,
      host: match[3],
      program: match[4],
      pid: match[5],
      message: line.slice(match[0].length),
    };
  }

  return (text, arrivalTime) => {
    const prefix = text.startsWith('<') ? PRIORITY.exec(text) : null;
    const priority = prefix && Number(prefix[1]);
    if (priority !== null && priority > MAX_PRIORITY)
      throw new Error(`The priority is ${priority}, but syslog's highest is ${MAX_PRIORITY}.`);
    const line = prefix ? text.slice(prefix[0].length) : text;
    const fields =
      parseCommonLine(line, arrivalTime) ??
      RFC_5424.exec(line)?.groups ??
      parseRfc3164(line, arrivalTime) ??
      parseKeyValueLine(line);
    if (!fields)
      throw new Error(
        'The line is not syslog: neither "Feb  3 04:05:06 host program[7]: text" nor RFC 5424.',
      );
    const timestamp = nullIfHyphen(fields.timestamp);
    const time = fields.time ?? timestamp;
    return [
      hasTypedTimestamp ? time : timestamp,
      nullIfHyphen(fields.host),
      nullIfHyphen(fields.program),
      fields.message,
      nullIfHyphen(fields.pid),
      time,
      priority,
      priority && priority >> 3,
      priority && priority & 7,
      fields.version,
      nullIfHyphen(fields.id),
      fields.data?.startsWith('[') ? parseStructuredData(fields.data) : null,
    ];
  };
}

function parseRfc3164(line: string, arrivalTime: number): LineFields | undefined {
  const [prefix = '', leadingHost] = DEVICE_PREFIX.exec(line) ?? [];
  const parsedTime = parseSyslogTime(line.slice(prefix.length), arrivalTime);
  if (!parsedTime) return undefined;
  const timestampEnd = prefix.length + parsedTime.length;
  let content = line.slice(timestampEnd).replace(/^:? */, '');
  // After `timestamp:` a device writes its message, and no host.
  const host = leadingHost === undefined && line[timestampEnd] !== ':' ? HOST.exec(content) : null;
  content = content.slice(host?.[0].length);
  const tag = TAG.exec(content);
  return {
    timestamp: line.slice(prefix.length, timestampEnd),
    time: parsedTime.time,
    host: leadingHost ?? host?.[1],
    program: tag?.[1] ?? tag?.[2] ?? tag?.[4],
    pid: tag?.[3] ?? tag?.[5],
    message: content.slice(tag?.[0].length),
  };
}

function parseKeyValueLine(line: string): LineFields | undefined {
  const [, date, time, host] = KEY_VALUE_HEADER.exec(line) ?? [];
  return date === undefined ? undefined : { timestamp: `${date} ${time}`, host, message: line };
}

/** `[id name="value"]` is parsed to `{id: {name: 'value'}}`. The values of a repeated name are joined by commas. */
function parseStructuredData(text: string): Fields {
  const elements: Fields = {};
  let parameters: Fields = {};
  for (const [, id, name = '', escaped = ''] of text.matchAll(DATA_PART)) {
    if (id !== undefined) {
      setOwn(elements, id, (parameters = (getOwn(elements, id) as Fields | undefined) ?? {}));
    } else {
      const earlier = getOwn(parameters, name) as string | undefined;
      setOwn(
        parameters,
        name,
        (earlier === undefined ? '' : `${earlier},`) + escaped.replace(/\\(["\\\]])/g, '$1'),
      );
    }
  }
  return elements;
}
