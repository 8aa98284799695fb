import { expect } from 'vitest';
import { request } from './node-red';

export const DEMO = 'demo/01 - Run a city gateway.json';

/** Waits until the demo at `url` serves live data from its window, both stores and its stream. */
export async function expectDemoToRun(url) {
  const read = async (path, options?) => (await request(url + path, options)).text;
  const query = {
    json: { query: 'select count(distinct id) as n, count(*) > 6 as grows from stream_city_view_air' },
  };
  await expect
    .poll(() => read('/air/ports/input/0/tuples?partition=Retiro'))
    .toMatch(/"id":"Retiro".*"id":"Retiro"/);
  await expect.poll(() => read('/api/kps/sensors/Retiro')).toMatch(/"no2":\d+/);
  await expect
    .poll(() => read('/api/kps/stations/9007199254741242'))
    .toMatch(/"id":9007199254741242,"name":"Station 250".*"fare":1.50/);
  await expect.poll(() => read('/v3/namespaces/default/query', query)).toContain('[{"n":6,"grows":true}]');
}
