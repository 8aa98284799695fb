import { globSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import get from 'lodash/get';
import { completeFlow, ROOT, createTempDirectory } from './node-red';

const require = createRequire(join(ROOT, 'package.json'));
const helper = require('node-red-node-test-helper');
const { events, hooks, util } = require('node-red');
const NODE_ENTRIES: Record<string, string> = require('./package.json')['node-red'].nodes;
const CORE_NODES = 'node_modules/@node-red/nodes/core/{function,network,sequence,parsers,storage}/*.js';

/**
 * Runs `flow` in this process with node-red-node-test-helper, for tests that only send and receive messages.
 * It has the message methods of `startNodeRed`, and no HTTP server. One flow can be loaded at a time.
 * `coreNodes` lists the files of the core nodes that the flow uses, such as `['function', 'split']`.
 */
export async function loadFlow({ flow = [], coreNodes = [], userDir }: any = {}) {
  const runtime = new HelperRuntime(coreNodes, userDir);
  await runtime.load(flow);
  return runtime;
}

/** Adds what the helper's `RED` lacks: the messaging hooks, and the English message catalog of `type`. */
function extendNodeApi(RED, type) {
  const readCatalog = (name) => require(`./locales/en-US/${name}.json`);
  const catalog = { common: readCatalog('common'), ...readCatalog(type) };
  const translate = (key, values: any = {}) => {
    const suffixes = values.count === 1 ? ['_one', ''] : ['_other', '_plural', ''];
    const template = suffixes.map((suffix) => get(catalog, key + suffix)).find(Boolean) ?? key;
    return template.replace(/__(\w+)__/g, (_, name) => values[name]);
  };
  return Object.create(RED, { _: { value: translate }, hooks: { value: hooks } });
}

class HelperRuntime {
  userDir: string;
  #isTemporary: boolean;
  #coreNodes: string[];
  #messages = new Map();
  #statuses = new Map();

  constructor(coreNodes, userDir) {
    this.#coreNodes = coreNodes;
    this.#isTemporary = userDir === undefined;
    this.userDir = userDir ?? createTempDirectory();
  }

  async load(flow) {
    const modules = [
      ...Object.entries(NODE_ENTRIES).map(
        ([type, entry]) =>
          (RED) =>
            require(`./${entry}`).default(extendNodeApi(RED, type)),
      ),
      ...globSync(CORE_NODES, { cwd: ROOT })
        .filter((path) => this.#coreNodes.some((name) => path.endsWith(`-${name}.js`)))
        .map((path) => require(`./${path}`)),
      (RED) => this.#registerProbe(RED),
    ];
    const credentials = flow.filter((node) => node.credentials).map((node) => [node.id, node.credentials]);
    events.on('node-status', ({ id, status }) => this.#statuses.set(id, status));
    helper.settings({ userDir: this.userDir, get: () => undefined });
    await helper.load(
      modules,
      completeFlow(flow).map(({ credentials: _, ...node }) => node),
      Object.fromEntries(credentials),
    );
  }

  /** Unloads the running flow and loads another. The user directory and the received messages are retained. */
  async deploy(flow) {
    await this.#unload();
    await this.load(flow);
  }

  async send(id, ...messages) {
    for (const msg of messages) helper.getNode(id).receive(msg);
  }

  /** The live list of messages that reached a probe. Wait on it with `expect.poll`. */
  received(id) {
    return this.#messages.getOrInsert(id, []);
  }

  /** The messages that reached Catch. */
  get caught() {
    return this.received('caught');
  }

  status(id) {
    return this.#statuses.get(id) ?? {};
  }

  /** The text of every warning and error logged since the flow was loaded. */
  get log() {
    const { args, WARN } = helper.log();
    return args
      .filter(([entry]) => entry.level <= WARN)
      .map(([entry]) => String(entry.msg))
      .join('\n');
  }

  async stop() {
    await this.#unload();
    if (this.#isTemporary) rmSync(this.userDir, { recursive: true, force: true, maxRetries: 5 });
  }

  async #unload() {
    await helper.unload();
    events.removeAllListeners();
    hooks.clear();
  }

  #registerProbe(RED) {
    const record = (id, msg) =>
      this.received(id.replace(/^caught-.*/, 'caught')).push(util.cloneMessage(msg));
    RED.nodes.registerType('probe', function (this: any, config) {
      RED.nodes.createNode(this, config);
      this.on('input', (msg) => record(this.id, msg));
    });
  }
}
