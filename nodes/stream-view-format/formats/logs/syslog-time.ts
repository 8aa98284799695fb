/** The timestamps with which syslog daemons and network devices start a line. */
import { getMonthDigits } from './fields';

/** Abbreviations with one meaning. For others, such as CST and IST, the time has no offset. */
const ZONE_OFFSETS = new Map(
  Object.entries({
    UTC: 'Z',
    GMT: 'Z',
    WET: 'Z',
    WEST: '+01:00',
    CET: '+01:00',
    CEST: '+02:00',
    EET: '+02:00',
    EEST: '+03:00',
    MSK: '+03:00',
    SGT: '+08:00',
    HKT: '+08:00',
    JST: '+09:00',
    KST: '+09:00',
    AEST: '+10:00',
    AEDT: '+11:00',
    EDT: '-04:00',
    EST: '-05:00',
    CDT: '-05:00',
    MDT: '-06:00',
    MST: '-07:00',
    PDT: '-07:00',
    PST: '-08:00',
    CST: '',
    IST: '',
    BST: '',
  }),
);

const MONTH = '[A-Za-z]{3}';
const DATE_LAYOUTS = [
  String.raw`(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:(?<year>\d{4}) )?(?<month>${MONTH}) {1,2}(?<day>\d\d?),?(?: (?<laterYear>\d{4}))? `,
  String.raw`(?<day>\d\d?)[-/ ](?<month>${MONTH})[-/ ](?<year>\d{4})[ :]`,
  String.raw`(?<numericDate>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})[T :]`,
];
// A word such as WEST before a program's tag is a host, so a zone must precede a colon, a year or a host.
const ZONE = String.raw`(?<offset>Z| ?[+-]\d\d:?\d\d)| (?<zoneName>${[...ZONE_OFFSETS.keys()].join('|')})(?=:| \d{4}\b| \S*[^\s:](?: |$))`;
const TIMESTAMP = new RegExp(
  String.raw`^(?:${DATE_LAYOUTS.join('|')})(?<time>\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M)?)(?:${ZONE})?(?: (?<trailingYear>(?:19|20)\d\d))?(?=:?(?:\s|$))`,
);
/** Allows for the sender's time zone and clock drift. */
const MAX_CLOCK_SKEW_MS = 2 * 86_400_000;

/** Parses the timestamp that starts `line`. `time` is text for the timestamp converter. */
export function parseSyslogTime(
  line: string,
  arrivalTime: number,
): { length: number; time: string } | undefined {
  const match = TIMESTAMP.exec(line);
  if (!match?.groups) return undefined;
  const {
    year,
    laterYear,
    trailingYear,
    month = '',
    day = '',
    numericDate,
    time,
    offset,
    zoneName = '',
  } = match.groups;
  const date = numericDate ?? formatDate(year ?? laterYear ?? trailingYear, month, day, arrivalTime);
  if (date === undefined) return undefined;
  return { length: match[0].length, time: `${date}T${time}${offset ?? ZONE_OFFSETS.get(zoneName) ?? ''}` };
}

/** Returns `yyyy-MM-dd`. Without `year`, uses the latest year that does not put the date after `arrivalTime`. */
export function formatDate(
  year: string | undefined,
  monthName: string,
  day: string,
  arrivalTime: number,
): string | undefined {
  const month = getMonthDigits(monthName);
  if (month === undefined) return undefined;
  const monthAndDay = `${month}-${day.padStart(2, '0')}`;
  if (year !== undefined) return `${year}-${monthAndDay}`;
  const latest = new Date(arrivalTime + MAX_CLOCK_SKEW_MS);
  const hasPassed = Number(month) * 32 + Number(day) <= (latest.getUTCMonth() + 1) * 32 + latest.getUTCDate();
  const latestYear = latest.getUTCFullYear() - (hasPassed ? 0 : 1);
  return `${monthAndDay === '02-29' ? latestYear - (latestYear % 4) : latestYear}-${monthAndDay}`;
}
