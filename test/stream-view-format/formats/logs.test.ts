import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseEvents, SEEDED } from './support';

const anyWord = fc.stringMatching(/^[a-z][a-z0-9.]{0,8}$/);
const anyDate = fc.date({ min: new Date('1990-01-01'), max: new Date('2090-01-01'), noInvalidDate: true });
const parseLine = (spec, line) => parseEvents(spec, [line]).rows[0];

describe('clf', () => {
  const LINE = String.raw`192.0.2.1 - - [03/Feb/2024:04:05:06 +0000] "" 400 0 "-" "Tab 8\" x"`;

  it('reads an empty request, and an agent past its escaped quote', () => {
    expect(parseLine({ name: 'clf' }, LINE)).toEqual({
      remote_host: '192.0.2.1',
      remote_login: null,
      auth_user: null,
      request_time: '03/Feb/2024:04:05:06 +0000',
      request: '',
      status: 400,
      content_length: 0,
      referrer: null,
      user_agent: String.raw`Tab 8\" x`,
      time: '2024-02-03T04:05:06+00:00',
    });
  });

  it('reads the common format, and the parts of the request when the schema names them', () => {
    const spec = {
      name: 'clf',
      schema: 'path string, method string, auth_user string, content_length long, time timestamp',
    };
    expect(parseLine(spec, 'h - Ana B [9/Feb/2017:10:34:12 -0700] "GET /a b HTTP/2" 304 -')).toEqual({
      path: '/a b',
      method: 'GET',
      auth_user: 'Ana B',
      content_length: null,
      time: '2017-02-09T10:34:12-07:00',
    });
  });

  it('fills columns of other names by position', () => {
    expect(parseLine({ name: 'clf', schema: 'ip string, l string, u string, at timestamp' }, LINE)).toEqual({
      ip: '192.0.2.1',
      l: null,
      u: null,
      at: '2024-02-03T04:05:06+00:00',
    });
  });

  const REQUEST = '[03/Mar/2025:10:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "curl"';

  it.each([
    ['shop.example.org:443 192.0.2.7 - -', 'shop.example.org:443', null, null],
    ['shop.example.org 192.0.2.7 - ana', 'shop.example.org', null, 'ana'],
    ['203.0.113.1:80 192.0.2.7 - -', '203.0.113.1:80', null, null],
    ['192.0.2.7, 198.51.100.4 - -', null, '192.0.2.7, 198.51.100.4', null],
    ['192.0.2.7,2001:db8::1,198.51.100.4 - ana', null, '192.0.2.7,2001:db8::1,198.51.100.4', 'ana'],
    ['shop:443 192.0.2.7, 198.51.100.4 - -', 'shop:443', '192.0.2.7, 198.51.100.4', null],
  ])('finds the client in "%s", as does parse-as-log', (prefix, virtual_host, forwarded_for, auth_user) => {
    const schema = 'remote_host string, remote_login string, auth_user string, status int';
    const expected = { remote_host: '192.0.2.7', remote_login: null, auth_user, status: 200 };
    const line = `${prefix} ${REQUEST}`;
    expect(
      parseLine({ name: 'clf', schema: `${schema}, virtual_host string, forwarded_for string` }, line),
    ).toEqual({ ...expected, virtual_host, forwarded_for });
    expect(
      parseLine({ name: 'wrangler', schema, settings: { recipe: 'parse-as-log body combined' } }, line),
    ).toEqual(expected);
  });

  it.each([
    'Mar 3 10:00:00 web nginx: 192.0.2.7 - -',
    '192.0.2.7 198.51.100.4 - -',
    'shop 192.0.2.7 -',
    '192.0.2.7 - - -',
  ])('fails a line that starts with "%s" instead of shifting its fields', (prefix) => {
    expect(parseEvents({ name: 'clf' }, [`${prefix} ${REQUEST}`])).toEqual({
      rows: [],
      errors: [expect.stringContaining('Expected "host login user"')],
    });
  });

  it('rejects a misspelled field instead of filling the columns by position', () => {
    expect(() => parseLine({ name: 'clf', schema: 'user_agent string, referer string' }, LINE)).toThrow(
      'no field "referer"',
    );
  });

  it('reports a line that is truncated', () => {
    expect(parseEvents({ name: 'clf' }, [LINE.slice(0, -1)])).toEqual({
      rows: [],
      errors: [expect.stringContaining('log format')],
    });
  });

  it('reads back any combined line', async () => {
    const quoted = fc.string().map((text) => `x${text.replace(/["\\]/g, '\\$&')}`);
    await fc.assert(
      fc.property(anyWord, anyDate, quoted, fc.maxSafeNat(), quoted, (host, date, request, bytes, agent) => {
        const [, day, month, year, time] = date.toUTCString().split(' ');
        const row = parseLine(
          { name: 'clf' },
          `${host} - - [${day}/${month}/${year}:${time} +0000] "${request}" 200 ${bytes} "-" "${agent}"`,
        );
        expect(row).toMatchObject({
          remote_host: host,
          request,
          content_length: bytes,
          user_agent: agent,
          time: `${date.toISOString().slice(0, 19)}+00:00`,
        });
      }),
      SEEDED,
    );
  });
});

describe('syslog', () => {
  it('reads RFC 3164', () => {
    expect(parseLine({ name: 'syslog' }, 'Feb  3 04:05:06 gw cron[7]: hi')).toEqual({
      timestamp: 'Feb  3 04:05:06',
      logsource: 'gw',
      program: 'cron',
      message: 'hi',
      pid: '7',
      time: '2024-02-03T04:05:06',
    });
  });

  it.each([
    ['<188>Mar  3 10:00:00 2021 core-sw %%10IFNET/3/LINK: down', 'core-sw', '%%10IFNET/3/LINK', null, 'down'],
    ['<134>Mar  3 10:00:00 gate {"user": "mara"}', 'gate', null, null, '{"user": "mara"}'],
    ['<134>Mar  3 10:00:00 {"user": "mara"}', null, null, null, '{"user": "mara"}'],
    ['<134>Mar  3 10:00:00 gate user="a": denied', 'gate', null, null, 'user="a": denied'],
    ['<30>Mar  3 10:00:00 kernel: eth0: link up', null, 'kernel', null, 'eth0: link up'],
    ['<30>Mar  3 10:00:00 cron[7]: run', null, 'cron', '7', 'run'],
    [
      'Mar  3 10:00:00 gate: last message repeated 2 times',
      'gate',
      null,
      null,
      'last message repeated 2 times',
    ],
    ['Mar  3 10:00:00 desk7 Photo Editor[412]: saved', 'desk7', 'Photo Editor', '412', 'saved'],
    ['Mar  3 10:00:00 desk7 error in worker[4]: lost', 'desk7', null, null, 'error in worker[4]: lost'],
    ['Mar  3 10:00:00 desk7 app: worker[4]: saved', 'desk7', 'app', null, 'worker[4]: saved'],
    ['Mar  3 10:00:00 2001:db8:: sshd(pam_unix)[9]: opened', '2001:db8::', 'sshd(pam_unix)', '9', 'opened'],
    ['Mar  3 10:00:00 WEST sshd[9]: opened', 'WEST', 'sshd', '9', 'opened'],
    [
      '<189>52: r1: *Mar  3 10:00:00.123 UTC: %SYS-5-CONFIG_I: Configured',
      'r1',
      '%SYS-5-CONFIG_I',
      null,
      'Configured',
    ],
    ['<166>Mar 03 2025 10:00:00: %ASA-6-302013: Built', null, '%ASA-6-302013', null, 'Built'],
    ['<166>Mar 03 2025 10:00:00 fw1 : %ASA-6-302013: Built', 'fw1', '%ASA-6-302013', null, 'Built'],
  ])('separates host, program and message in %s', (line, logsource, program, pid, message) => {
    expect(parseLine({ name: 'syslog' }, line)).toMatchObject({ logsource, program, pid, message });
  });

  it.each([
    ['Mar  3 10:00:00 2021', '2021-03-03T10:00:00'],
    ['Mar  3 2021 10:00:00+01:00', '2021-03-03T10:00:00+01:00'],
    ['2021 Mar  3 10:00:00 UTC', '2021-03-03T10:00:00Z'],
    ['Wed Mar  3 10:00:00 CET 2021', '2021-03-03T10:00:00+01:00'],
    ['Mar 1 10:00:00.5 CST', '2024-03-01T10:00:00.5'],
    ['2025-03-03 10:00:00', '2025-03-03T10:00:00'],
    ['2025-3-3 9:00:00,250 +0100', '2025-03-03T09:00:00.250+01:00'],
    ['2025/03/03 10:00:00 PM', '2025-03-03T22:00:00'],
    ['2025/03/03 10:00:00', '2025-03-03T10:00:00'],
    ['03-Mar-2025 10:00:00', '2025-03-03T10:00:00'],
    ['03/25/2025:10:00:00 GMT', '2025-03-25T10:00:00Z'],
  ])('reads the time %s', (timestamp, time) => {
    expect(parseEvents({ name: 'syslog' }, [`<134>${timestamp} sw1 port: up`])).toEqual({
      rows: [{ timestamp, time, logsource: 'sw1', program: 'port', pid: null, message: 'up' }],
      errors: [],
    });
  });

  it('reads a header of key=value pairs, and reports an ambiguous date', () => {
    const { rows, errors } = parseEvents({ name: 'syslog' }, [
      '<189>date=2025-03-03 time=10:00:00 devname="fw1" level=notice',
      '03/04/2025 10:00:00 sw1 up',
    ]);
    expect(rows).toMatchObject([
      { logsource: 'fw1', time: '2025-03-03T10:00:00' },
      { logsource: 'sw1', time: null },
    ]);
    expect(errors).toEqual([expect.stringContaining('set date_order')]);
  });

  it('dates a line from late in the year to the year before its arrival', () => {
    expect(parseLine({ name: 'syslog' }, 'Dec 31 23:59:59 gw last message repeated')).toMatchObject({
      time: '2023-12-31T23:59:59',
      program: null,
      message: 'last message repeated',
    });
  });

  it("reads rsyslog's lines with ISO times", () => {
    expect(parseLine({ name: 'syslog' }, '2024-02-03T04:05:06.123456+01:00 gw sshd: a b - c')).toMatchObject({
      program: 'sshd',
      message: 'a b - c',
      time: '2024-02-03T04:05:06.123456+01:00',
    });
  });

  it('reads RFC 5424 with its structured data', () => {
    const schema =
      'facility int, severity int, msg_id string, pid int, structured_data map<string,map<string,string>>, message string';
    expect(
      parseLine(
        { name: 'syslog', schema },
        '<165>1 2024-02-03T04:05:06Z gw pump - ID1 [a@1 x="1\\] \\"2"][b@1] \ufeffon',
      ),
    ).toEqual({
      facility: 20,
      severity: 5,
      msg_id: 'ID1',
      pid: null,
      structured_data: { 'a@1': { x: '1] "2' }, 'b@1': {} },
      message: 'on',
    });
  });

  it('takes a grok pattern for other lines', () => {
    const settings = { pattern: '%{SYSLOGTIMESTAMP:timestamp} %{INT:code:int}' };
    expect(parseLine({ name: 'syslog', settings }, 'Feb  3 04:05:06 17')).toMatchObject({
      code: 17,
      time: '2024-02-03T04:05:06',
    });
  });

  it('reads back any message under both RFCs', async () => {
    await fc.assert(
      fc.property(
        fc.nat(191),
        anyDate,
        anyWord,
        anyWord,
        fc.nat(),
        fc.string(),
        (priority, date, logsource, program, pid, text) => {
          const expected = { logsource, program, pid: String(pid), message: `${text}.` };
          const { rows } = parseEvents({ name: 'syslog' }, [
            `<${priority}>Feb 13 04:05:06 ${logsource} ${program}[${pid}]: ${text}.`,
            `<${priority}>1 ${date.toISOString()} ${logsource} ${program} ${pid} - - ${text}.`,
          ]);
          expect(rows).toMatchObject([expected, { ...expected, time: date.toISOString() }]);
        },
      ),
      SEEDED,
    );
  });
});

it.each(['clf', 'syslog', 'json', 'csv', 'tsv'])('%s gives rows or a reason for any bytes', async (name) => {
  await fc.assert(
    fc.property(fc.uint8Array({ minLength: 4 }), (bytes) => {
      const { rows, errors } = parseEvents({ name }, [Buffer.from([120, ...bytes])]);
      expect(rows.length + errors.length).toBeGreaterThan(0);
      expect(errors.join()).not.toMatch(/undefined|is not a function/);
    }),
    SEEDED,
  );
});
