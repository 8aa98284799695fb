import { connect } from 'node:net';

const CONNECTIONS = 32;
const WARM_UP_MS = 1000;
const CONNECT_MS = 100;
const ROUND_COUNT = 6;
const MEASURE_MS = Number(process.env.BENCH_SECONDS ?? 3) * 1000;
/** One reply in this many is decoded and given to `verify`; the status of every reply is checked. */
const VERIFY_EVERY = 200;

/** The mean rate of each load. They take turns, since the speed of a machine drifts. `share` shortens the run. */
export async function measureRates(loads, durationFactor = 1): Promise<number[]> {
  const rates = loads.map(() => 0);
  for (const load of loads) await load(WARM_UP_MS * durationFactor);
  for (let round = 0; round < ROUND_COUNT; round++)
    for (const [index, load] of loads.entries())
      rates[index] += (await load((MEASURE_MS * durationFactor) / ROUND_COUNT)) / ROUND_COUNT;
  return rates;
}

export async function measureRequestRate(port, requests, verify) {
  return (await measureRates([createRequestLoad(port, requests, verify)]))[0];
}

/**
 * Gives a function that sends requests for some milliseconds over 32 kept-alive loopback connections, and resolves
 * with their rate. `requests` are `{method, path, headers, body}`, sent in turn; `verify(text, request)` throws on
 * a wrong answer. General load tools spend more on a large reply than the server does, which would hide the
 * server's rate on a machine that runs both.
 */
export function createRequestLoad(port, requests, verify) {
  const encoded = requests.map(encodeRequest);
  let requestCount = 0;
  let responseCount = 0;
  let running = false;

  const runClient = () =>
    new Promise<void>((resolve, reject) => {
      let index = 0;
      let remaining = 0;
      let chunks;
      const sendNext = () => {
        if (!running) return void socket.end(resolve);
        index = requestCount++ % requests.length;
        chunks = requestCount % VERIFY_EVERY === 1 ? [] : undefined;
        socket.write(encoded[index]);
      };
      const onData = (size, buffer) => {
        let start = 0;
        if (remaining === 0) {
          start = buffer.indexOf('\r\n\r\n') + 4;
          const headers = buffer.latin1Slice(0, start);
          if (headers[9] !== '2')
            throw new Error(`${requests[index].path}: ${buffer.latin1Slice(0, Math.min(size, 600))}`);
          if (/transfer-encoding/i.test(headers)) throw new Error('The load generator needs Content-Length.');
          remaining = Number(/content-length: (\d+)/i.exec(headers)?.[1] ?? 0);
        }
        chunks?.push(Buffer.from(buffer.subarray(start, size)));
        if ((remaining -= size - start) > 0) return;
        if (chunks) verify(Buffer.concat(chunks).toString(), requests[index]);
        responseCount++;
        sendNext();
      };
      const onread = { buffer: Buffer.alloc(256 * 1024), callback: onData };
      const socket = connect({ host: '127.0.0.1', port, noDelay: true, onread }, sendNext).on(
        'error',
        reject,
      );
    });

  return async (duration) => {
    running = true;
    const clients = Promise.all(Array.from({ length: CONNECTIONS }, runClient));
    const waitForClients = (ms) => Promise.race([clients, new Promise((resolve) => setTimeout(resolve, ms))]);
    await waitForClients(CONNECT_MS);
    const [before, start] = [responseCount, performance.now()];
    await waitForClients(duration);
    const rate = ((responseCount - before) / (performance.now() - start)) * 1000;
    running = false;
    await clients;
    return rate;
  };
}

function encodeRequest({ method = 'GET', path, headers = {}, body }) {
  const framing =
    body === undefined
      ? {}
      : { 'Content-Type': 'application/json', 'Content-Length': Buffer.byteLength(body) };
  const lines = Object.entries({ Host: '127.0.0.1', ...framing, ...headers }).map(
    ([name, value]) => `${name}: ${value}\r\n`,
  );
  return Buffer.from(`${method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n${body ?? ''}`);
}
