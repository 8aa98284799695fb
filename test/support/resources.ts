import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

/** Rows of `[id, parent, state]`. A minimal Linux has no `ps`, and other systems have no `/proc`. */
function listProcesses(): string[][] {
  if (process.platform !== 'linux') {
    const listing = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,state='], { encoding: 'utf8' });
    return listing.split('\n').map((line) => line.trim().split(/ +/));
  }
  return readdirSync('/proc').flatMap((id) => {
    try {
      const [state, parent] = readFileSync(`/proc/${id}/stat`, 'utf8').replace(/.*\) /s, '').split(' ');
      return [[id, parent, state]];
    } catch {
      return [];
    }
  });
}

const listLiveProcesses = () => listProcesses().filter(([, , state]) => !state?.startsWith('Z'));

/** The ids of the processes that Node-RED has started. */
export function listChildProcesses(red) {
  return listLiveProcesses()
    .filter(([, parent]) => Number(parent) === red.process.pid)
    .map(([id]) => Number(id));
}

export function isRunning(id) {
  return listLiveProcesses().some(([pid]) => Number(pid) === id);
}

/** Resident megabytes of a process. */
export function getResidentMegabytes(id) {
  return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(id)], { encoding: 'utf8' })) / 1024;
}

/** Megabytes that Node-RED retains after garbage collection. It must run with `--expose-gc`. */
export function getRetainedMegabytes(red) {
  return red.evaluate(() => {
    globalThis.gc?.();
    const { heapUsed, external } = process.memoryUsage();
    return (heapUsed + external) / 2 ** 20;
  });
}

/** From now on, `listRetainedResources` also reports timers that do not keep the process alive. */
export function trackTimers(red) {
  return red.evaluate((node) => {
    const timers = (globalThis.packageTimers = new Map());
    Error.stackTraceLimit = 30;
    const init = (id, type) => {
      const stack = (type === 'Timeout' && new Error().stack) || '';
      const caller = stack.split('\n').find((line) => line.includes('/dist/nodes/'));
      // Any response starts the timer with which Node.js renews its Date header.
      if (caller && !stack.includes('utcDate')) timers.set(id, caller.trim());
    };
    node
      .require('node:async_hooks')
      .createHook({ init, destroy: (id) => timers.delete(id) })
      .enable();
  });
}

/** The package's resources in Node-RED. A node type may add one permanent listener on first use. */
export async function listRetainedResources(red) {
  const inside = await red.evaluate(({ RED }) => ({
    timers: [...globalThis.packageTimers.values()],
    servers: process.getActiveResourcesInfo().filter((kind) => kind === 'TCPServerWrap').length,
    listeners: [RED.server, RED.events, process].map((emitter) =>
      emitter.eventNames().reduce((sum, name) => sum + emitter.listenerCount(name), 0),
    ),
    expressLayers: RED.httpNode._router.stack.length + RED.httpAdmin._router.stack.length,
  }));
  const { servers } = (await red.request('/datagate/endpoints')).json;
  return {
    ...inside,
    endpoints: servers.flatMap(({ endpoints }) => endpoints),
    children: listChildProcesses(red),
  };
}
