import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { measureRequestRate } from './load';

export const AUTH_HEADERS = { Authorization: `Basic ${btoa('reader:secret')}` };
export const AUTH_SETTINGS = { httpNodeAuth: { user: 'reader', pass: hashSync('secret', 8) } };
/** Settings under which every request crosses Node-RED's Express apps, as the baseline's do. */
export const EXPRESS_SETTINGS = { ...AUTH_SETTINGS, datagate: { direct: false } };

/** The core flow that every HTTP row is held against: `http in`, a function, `http response`. */
export function createCoreEndpoint(id, method, url, func, initialize = '') {
  return [
    { id: `${id}-in`, type: 'http in', method, url, wires: [[`${id}-function`]] },
    { id: `${id}-function`, type: 'function', func, initialize, outputs: 1, wires: [[`${id}-out`]] },
    { id: `${id}-out`, type: 'http response' },
  ];
}

/** Calls `measure` with the port of a Node.js server that only drains each request and answers `reply` from memory. */
export async function withBareServer(response, measure) {
  const server = fork(join(__dirname, 'bare-server.mjs'), { execArgv: [] });
  server.send(response);
  const [port] = await once(server, 'message');
  try {
    return await measure(port);
  } finally {
    server.kill();
  }
}

export function measureBareRate(requests, response) {
  return withBareServer(response, (port) => measureRequestRate(port, requests, () => undefined));
}

export async function measureSeconds(operation) {
  const start = performance.now();
  await operation();
  return (performance.now() - start) / 1000;
}

/** The median of each measure. They take turns, since the speed of a machine drifts. */
export async function measureMedians(rounds, measures): Promise<number[]> {
  const times = measures.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, measure] of measures.entries()) times[index].push(await measure());
  return times.map((samples) => samples.sort((a, b) => a - b)[rounds >> 1]);
}

/** Runs `work`, and returns the 99th percentile of Node-RED's event-loop delay meanwhile, in milliseconds. */
export async function measureLoopDelay(red, operation) {
  await red.evaluate((node) => {
    globalThis.loopDelay = node.require('node:perf_hooks').monitorEventLoopDelay({ resolution: 5 });
    globalThis.loopDelay.enable();
  });
  await operation();
  return red.evaluate(() => {
    globalThis.loopDelay.disable();
    return globalThis.loopDelay.percentile(99) / 1e6;
  });
}
