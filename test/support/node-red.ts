import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { listChildProcesses, isRunning } from './resources';

export const ROOT = resolve(__dirname, '../..');
export const NODE_RED = join(ROOT, 'node_modules/node-red');

const CONFIG_TYPES =
  /^(?:tab|subflow|datagate-listener|kps-table|kps-database|stream-catalog|tls-config|http proxy|ui-(?:base|theme|page|group))$/;

export function createTempDirectory() {
  return mkdtempSync(join(tmpdir(), 'datagate-'));
}

/** Assigns nodes without `z` to a tab, adds a probe for each wire to an unknown id, and catches every error. */
export function completeFlow(nodes) {
  const flow = nodes.map((node) =>
    CONFIG_TYPES.test(node.type) ? node : { z: 'tab', x: 100, y: 100, wires: [], ...node },
  );
  const tabs = flow.filter(({ type }) => type === 'tab').map(({ id }) => id);
  if (flow.some(({ z }) => z === 'tab') && !tabs.includes('tab')) {
    flow.unshift({ id: 'tab', type: 'tab', label: 'Test' });
    tabs.push('tab');
  }
  for (const z of tabs)
    flow.push({ id: `catch-${z}`, type: 'catch', z, x: 100, y: 20, wires: [[`caught-${z}`]] });
  const ids = new Set(flow.map(({ id }) => id));
  for (const { wires = [], z } of flow.slice()) {
    for (const id of wires.flat()) {
      if (!ids.has(id)) flow.push({ id, type: 'probe', z, x: 400, y: 20, wires: [] });
      ids.add(id);
    }
  }
  return flow;
}

/**
 * A real Node-RED process on a free loopback port, with this checkout installed.
 *
 * - `flow`: nodes, each with any `credentials`. A wire to an unknown id collects into `received(id)`.
 * - `settings`: an object, or JavaScript source of one where functions are needed.
 * - `userDir`: a directory to use and retain; otherwise a temporary one, removed by `stop()`.
 * - `launcher`: a host application to run in place of Node-RED's own `red.js`.
 * - `installed`: false omits the package.
 * - `env`, `execArgv`, `execPath`: for the process.
 */
export async function startNodeRed(options: any = {}) {
  const red = new TestNodeRed(options);
  await red.start();
  return red;
}

export class TestNodeRed {
  url = '';
  port = 0;
  log = '';
  userDir: string;
  process;
  #options;
  #events = new EventEmitter();
  #messages = new Map();
  #statuses = new Map();
  #commandCount = 0;

  constructor(options) {
    this.#options = options;
    this.userDir = options.userDir ?? createTempDirectory();
    const link = join(this.userDir, 'node_modules/@datagate/node-red-datagate');
    mkdirSync(dirname(link), { recursive: true });
    if (options.installed !== false && !existsSync(link)) symlinkSync(ROOT, link, 'junction');
    const { settings = {}, flow = [] } = options;
    const base = {
      uiHost: '127.0.0.1',
      uiPort: 0,
      flowFile: 'flows.json',
      credentialSecret: false,
      nodesDir: join(__dirname, 'probe'),
      telemetry: { enabled: false, updateNotification: false },
      editorTheme: { tours: false, palette: { catalogues: [] } },
    };
    const overrides = typeof settings === 'string' ? settings : JSON.stringify(settings);
    this.#writeFile('settings.js', `module.exports = { ...${JSON.stringify(base)}, ...${overrides} };`);
    const secrets = flow.filter((node) => node.credentials).map((node) => [node.id, node.credentials]);
    this.#writeFile('flows_cred.json', JSON.stringify(Object.fromEntries(secrets)));
    this.#writeFile(
      'flows.json',
      JSON.stringify(completeFlow(flow).map(({ credentials: _, ...node }) => node)),
    );
  }

  /** Also starts it again after `kill()`, on the same directory and a new port. */
  async start() {
    const { launcher = join(NODE_RED, 'red.js'), env, execArgv = [], execPath } = this.#options;
    this.process = fork(launcher, ['--userDir', this.userDir, '--no-telemetry'], {
      env: { ...process.env, NODE_COMPILE_CACHE: join(ROOT, '.cache/compile'), ...env },
      execArgv,
      execPath,
      serialization: 'advanced',
      silent: true,
    });
    for (const output of [this.process.stdout, this.process.stderr])
      output.on('data', (text) => (this.log += text));
    this.process.on('message', (event) => this.#handleEvent(event));
    this.process.on('error', (error) => (this.log += `\n${error}`));
    const { port } = await this.#waitForEvent('started');
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
  }

  /** `type` is `full`, `flows` or `nodes`. Resolves once the flows have started. */
  async deploy(flow, type = 'full') {
    await Promise.all([this.#waitForEvent('started'), this.#sendCommand('deploy', completeFlow(flow), type)]);
  }

  /** Sends messages to a node's input. */
  send(id, ...messages) {
    return this.#sendCommand('send', id, messages);
  }

  /** Runs `({ RED, require }, argument) => …` inside Node-RED. It cannot see the test's variables. */
  evaluate(script, argument?) {
    return this.#sendCommand('evaluate', String(script), argument);
  }

  /** The live list of messages that reached a probe. Wait on it with `expect.poll`. */
  received(id) {
    if (!this.#messages.has(id)) this.#messages.set(id, []);
    return this.#messages.get(id);
  }

  /** The messages that reached Catch. */
  get caught() {
    return this.received('caught');
  }

  status(id) {
    return this.#statuses.get(id) ?? {};
  }

  /** Resolves to `{status, headers, text, json}`. A `json` option is sent as the body. */
  request(path, options?) {
    return request(this.url + path, options);
  }

  async kill(signal = 'SIGKILL') {
    if (this.process.exitCode !== null || this.process.signalCode !== null) return;
    this.process.kill(signal);
    await once(this.process, 'exit');
  }

  async stop() {
    const children = listChildProcesses(this);
    await this.kill('SIGTERM');
    // An engine that was just starting may still write to the directory.
    for (let attempt = 0; attempt < 250 && children.some(isRunning); attempt++) await sleep(20);
    if (!this.#options.userDir) rmSync(this.userDir, { recursive: true, force: true, maxRetries: 5 });
  }

  #writeFile(name, text) {
    writeFileSync(join(this.userDir, name), text);
  }

  #handleEvent(event) {
    if (event.event === 'message') this.received(event.id.replace(/^caught-.*/, 'caught')).push(event.msg);
    else if (event.event === 'status') this.#statuses.set(event.id, event.status);
    else this.#events.emit(event.event + (event.call ?? ''), event);
  }

  #waitForEvent(name): Promise<any> {
    const child = this.process;
    return new Promise((resolve, reject) => {
      const onExit = () => reject(new Error(`Node-RED exited:\n${this.log}`));
      child.setMaxListeners(0).once('exit', onExit);
      this.#events.once(name, (event) => {
        child.off('exit', onExit);
        resolve(event);
      });
    });
  }

  async #sendCommand(command, ...args) {
    const commandId = ++this.#commandCount;
    this.process.send({ call: commandId, command, args });
    const { result, error } = await this.#waitForEvent(`reply${commandId}`);
    if (error) throw new Error(error);
    return result;
  }
}

export async function request(url, { json, ...options }: any = {}) {
  if (json !== undefined) {
    options.method ??= 'POST';
    options.headers = { 'content-type': 'application/json', ...options.headers };
    options.body = typeof json === 'string' ? json : JSON.stringify(json);
  }
  const response = await fetch(url, { redirect: 'manual', ...options });
  const text = await response.text();
  return {
    status: response.status,
    headers: Object.fromEntries(response.headers),
    text,
    get json() {
      return text === '' ? undefined : JSON.parse(text);
    },
  };
}
