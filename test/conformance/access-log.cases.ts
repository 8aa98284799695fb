import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CATALOG, client } from '../stream-view-format/support';
import { startNodeRed } from '../support/node-red';

const TABLE = 'stream_access_view_hits';
const countBy = (key, rest = 'ORDER BY 1') => `SELECT ${key}, count(*) FROM ${TABLE} GROUP BY 1 ${rest}`;
const countNulls = (column) => `count(*) - count(${column})`;

const TOTALS = [
  ['rows and unparsable lines', `SELECT count(*), count(_error) FROM events.${TABLE}`, [[2000, 0]]],
  ['rows in the view', `SELECT count(*) FROM ${TABLE}`, [[2000]]],
  [
    'by status',
    countBy('status'),
    [
      [200, 1845],
      [206, 21],
      [301, 62],
      [304, 37],
      [404, 35],
    ],
  ],
  ['distinct hosts', `SELECT count(DISTINCT remote_host) FROM ${TABLE}`, [[409]]],
  ['bytes sent', `SELECT sum(content_length) FROM ${TABLE}`, [[440646553]]],
  [
    'nulls',
    `SELECT ${['content_length', 'referrer', 'user_agent'].map(countNulls).join()} FROM ${TABLE}`,
    [[73, 872, 63]],
  ],
  [
    'by method',
    countBy(`split_part(request, ' ', 1)`),
    [
      ['GET', 1993],
      ['HEAD', 7],
    ],
  ],
  [
    'by day',
    countBy('time::DATE'),
    [
      ['2015-05-17', 1632],
      ['2015-05-18', 368],
    ],
  ],
  [
    'top paths',
    countBy(`split_part(request, ' ', 2)`, 'ORDER BY 2 DESC, 1 LIMIT 3'),
    [
      ['/favicon.ico', 148],
      ['/reset.css', 106],
      ['/style2.css', 106],
    ],
  ],
] as const;

export default async function (cases, check) {
  const red = await startNodeRed({ flow: [CATALOG] });
  try {
    const api = client(red);
    await api.create('access');
    await api.upload('access', readFileSync(join(cases, 'stream-views/access-log/combined-2000.log')));
    await api.view('access', 'hits', 'clf');
    for (const [name, sql, expected] of TOTALS)
      await check(name, async () => assert.deepEqual((await api.rows(sql)).map(Object.values), expected));
  } finally {
    await red.stop();
  }
}
