import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { STANDARD_PATTERNS } from '../../../nodes/stream-view-format/formats/grok/patterns';
import { parseEvents, SEEDED } from './support';

const parseWithGrok = (pattern, lines, { schema, patterns } = {}) =>
  parseEvents({ name: 'grok', schema, settings: { pattern, patterns } }, lines);
const captureValue = (pattern, line) => parseWithGrok(pattern, [line]).rows[0]?.v;

describe('grok', () => {
  it('fills a field from whichever alternative matched', () => {
    expect(parseWithGrok('^(?:%{IPV4:who}|%{WORD:who}) ok$', ['pump ok', '192.0.2.9 ok']).rows).toEqual([
      { who: 'pump' },
      { who: '192.0.2.9' },
    ]);
  });

  it('returns a mismatch without backtracking for 2,000 words without the last one', () => {
    const pattern = '^%{DATA:a} %{DATA:b} %{DATA:c} %{DATA:d} %{DATA:e} end$';
    expect(parseWithGrok(pattern, ['word '.repeat(2000), 'a b c d e end'])).toEqual({
      rows: [{ a: 'a', b: 'b', c: 'c', d: 'd', e: 'e' }],
      errors: ['The event does not match the pattern.'],
    });
  });

  it('takes its columns and their types from the pattern, nested ones too', () => {
    expect(
      parseWithGrok('%{IP:[source][ip]}:%{INT:[source][port]:int} (?<load>\\S+) %{NUMBER:t:float}', [
        'at ::1:80 low -1.5',
      ]).rows,
    ).toEqual([{ source: { ip: '::1', port: 80 }, load: 'low', t: -1.5 }]);
    expect(parseWithGrok('%{IP:[source][ip]}', ['192.0.2.1'], { schema: 'source_ip string' }).rows).toEqual([
      { source_ip: '192.0.2.1' },
    ]);
  });

  it('keeps a whole event of several lines by default', () => {
    expect(parseEvents({ name: 'grok' }, ['a\nb']).rows).toEqual([{ body: 'a\nb' }]);
  });

  it("uses the user's patterns, as lines or as an object", () => {
    for (const patterns of ['# ids\nPUMP P-%{INT}\n', { PUMP: 'P-%{INT}' }])
      expect(parseWithGrok('%{PUMP:v}', ['is P-12 on'], { patterns }).rows).toEqual([{ v: 'P-12' }]);
  });

  it('returns the usual fields of an access log', () => {
    const line = '192.0.2.1 - ana [03/Feb/2024:04:05:06 +0000] "GET /a?b=1 HTTP/1.1" 200 - "-" "Tab 8\\" x"';
    expect(parseWithGrok('%{COMBINEDAPACHELOG}', [line]).rows).toEqual([
      {
        clientip: '192.0.2.1',
        ident: '-',
        auth: 'ana',
        timestamp: '03/Feb/2024:04:05:06 +0000',
        verb: 'GET',
        request: '/a?b=1',
        httpversion: '1.1',
        rawrequest: null,
        response: '200',
        bytes: null,
        referrer: '"-"',
        agent: '"Tab 8\\" x"',
      },
    ]);
  });

  it.each([
    ['(?<v>(?>a+)b)', 'aab', 'aab'],
    ['(?<v>a++a)', 'aaa', undefined],
    ['(?i)(?<v>ab)', 'AB', 'AB'],
    ['(?<v>(?i:a)b)', 'AB Ab', 'Ab'],
    ['\\A(?<v>[[:alpha:]]+)\\z', 'Zürich', 'Zürich'],
    ['(?<v>\\h+)', 'hh 1f', '1f'],
    ['(?<v>[a-z&&[^b]]+)', 'bacb', 'ac'],
    ['(?<v>(?:a[^a]*)+)', 'abab', 'abab'],
    ['(?<v>(?:a[^a]*[a-z&&[^a]])+)', 'a1ba2c', 'a1ba2c'],
    ['(?<v>x{,2})', 'xxx', 'xx'],
    ['(?<=#)(?<v>\\d)(?=!)', '1! #2 #3!', '3'],
    ['(?<v>\\w)\\k<v>', 'abb', 'b'],
  ])('supports Oniguruma syntax: %s', (pattern, line, value) => {
    expect(captureValue(pattern, line)).toBe(value);
  });

  it.each([
    ['NUMBER', '-12.50'],
    ['BASE16NUM', '0x1F'],
    ['WORD', 'Zürich'],
    ['QS', "'a \\' b'"],
    ['LOGLEVEL', 'WARNING'],
    ['UUID', '123e4567-e89b-12d3-a456-426614174000'],
    ['MAC', '00:1a:2b:3c:4d:5e'],
    ['EMAILADDRESS', 'a.b+c@example.org'],
    ['IP', '::ffff:192.0.2.1'],
    ['IPORHOST', '192.0.2.1.example.org'],
    ['HOSTPORT', 'gw-1.example.org:8080'],
    ['URI', 'https://ana@example.org:8443/a/b.c?d=1&e=2'],
    ['PATH', '/var/log/a-1.log'],
    ['WINPATH', 'C:\\logs\\a.txt'],
    ['TIMESTAMP_ISO8601', '2024-12-31T23:59:59.123+01:00'],
    ['DATESTAMP', '31.12.2024 23:59:59'],
    ['MONTHDAY', '31'],
    ['DATESTAMP_RFC2822', 'Sat, 3 Feb 2024 04:05:06 +0100'],
    ['SYSLOGLINE', 'Feb  3 04:05:06 gw cron[7]: hi'],
    ['SYSLOG5424LINE', '<34>1 2024-02-03T04:05:06Z gw su - ID47 [a b="c"] hi'],
  ])('%s matches all of %s', (name, text) => {
    expect(captureValue(`%{${name}:v}`, text)).toBe(text);
  });

  it.each([
    [
      'HTTPD_ERRORLOG',
      '[Mon Mar 03 10:00:00 2025] [error] [client 192.0.2.7] File does not exist: /a',
      { loglevel: 'error', clientip: '192.0.2.7', message: 'File does not exist: /a' },
    ],
    [
      'HTTPD_ERRORLOG',
      '[Mon Mar 03 10:00:00.5 2025] [proxy:warn] [pid 7:tid 8] (111)Refused: [client 192.0.2.7:80] AH00957: HTTP: failed',
      {
        module: 'proxy',
        loglevel: 'warn',
        pid: '7',
        tid: '8',
        proxy_errorcode: '111',
        proxy_message: 'Refused',
        clientport: '80',
        errorcode: 'AH00957',
        message: 'HTTP: failed',
      },
    ],
    [
      'HTTPD24_ERRORLOG',
      '[Mon Mar 03 10:00:00.5 2025] [:error] [pid 7] PHP Warning: x',
      { module: null, errorcode: null, message: 'PHP Warning: x' },
    ],
    [
      'CRONLOG',
      'Mar  3 10:00:00 gw CRON[7]: (root) CMD (cd / && (run))',
      { program: 'CRON', user: 'root', action: 'CMD', message: 'cd / && (run)' },
    ],
    [
      'SYSLOGPAMSESSION',
      'Mar  3 10:00:00 gw su: pam_unix(su:session): session opened for user ana(uid=1000) by (uid=0)',
      {
        pam_module: 'pam_unix',
        pam_caller: 'su:session',
        pam_session_state: 'opened',
        username: 'ana',
        pam_by: '(uid=0)',
      },
    ],
    [
      'TOMCATLOG',
      '2025-03-03 10:00:00,123 -0800 | ERROR | com.example.Pump - stalled',
      {
        timestamp: '2025-03-03 10:00:00,123 -0800',
        level: 'ERROR',
        class: 'com.example.Pump',
        logmessage: 'stalled',
      },
    ],
    [
      'CATALINALOG',
      'Mar 3, 2025 9:00:00 AM org.example.Server start',
      { class: 'org.example.Server', logmessage: 'start' },
    ],
    [
      'CATALINALOG',
      '03-Mar-2025 10:00:00.123 INFO [main] org.example.Server.start Ready',
      { level: 'INFO', thread: 'main', class: 'org.example.Server', method: 'start', logmessage: 'Ready' },
    ],
  ])('%s parses %s', (name, line, fields) => {
    expect(parseWithGrok(`%{${name}}`, [line]).rows).toMatchObject([fields]);
  });

  it('compiles every standard pattern', () => {
    const names = STANDARD_PATTERNS.match(/^\w+/gm);
    for (const name of names) expect(parseWithGrok(`(?<v>ok)|%{${name}}`, ['ok']).rows[0].v).toBe('ok');
  });

  it.each([
    ['%{NOPE:v}', undefined, 'no grok pattern NOPE'],
    ['(?<v>a', undefined, 'not a valid regular expression'],
    ['%{A:v}', 'A x%{A}', 'contains itself'],
    ['%{WORD}', undefined, 'captures no field'],
    [
      '%{P0:v}',
      Array.from({ length: 40 }, (_, i) => `P${i} %{P${i + 1}}%{P${i + 1}}`).join('\n') + '\nP40 x',
      'longer than',
    ],
  ])('rejects %s', (pattern, patterns, reason) => {
    expect(() => parseWithGrok(pattern, [], { patterns })).toThrow(reason);
  });

  it('finds any address and number', async () => {
    await fc.assert(
      fc.property(
        fc.array(fc.tuple(fc.oneof(fc.ipV4(), fc.ipV6()), fc.maxSafeInteger()), { minLength: 20 }),
        (pairs) => {
          const { rows } = parseWithGrok(
            'from %{IP:ip} n=%{NUMBER:n:int}',
            pairs.map(([ip, n]) => `from ${ip} n=${n}`),
          );
          expect(rows).toEqual(pairs.map(([ip, n]) => ({ ip, n })));
        },
      ),
      { ...SEEDED, numRuns: 30 },
    );
  });

  it('compiles any pattern, or rejects it clearly', async () => {
    const pattern = fc.string({
      unit: fc.constantFrom('%{', 'INT', ':v', '}', '(?<v>', ...Array.from('()[]\\*+?|a{,2')),
    });
    await fc.assert(
      fc.property(pattern, (text) => {
        try {
          parseWithGrok(text, ['a 12']);
        } catch (error) {
          expect(error.code).toBe('invalid_format');
        }
      }),
      SEEDED,
    );
  });
});
