import { hash } from 'node:crypto';
import { deploys } from '../../flow-control/deploys';
import { destinations } from '../../flow-control/destinations';
import type { Routing } from '../../flow-control/receipt';
import type { NodeRed, RedNode } from '../api';

/** Stands for every branch that ends without a destination, such as one that ends in a debug node. */
const DEFAULT_DESTINATION = 'default';

/** These nodes report their progress through `msg.receipt` themselves. */
const DATAGATE_TYPES = new Set(['http-source', 'kps-store', 'stream-view-format', 'http-tuple-view']);
/** Core nodes that store nothing and pass a message on at once. */
const IMMEDIATE_TYPES =
  /^(?:debug|change|range|template|json|yaml|html|rbe|junction|link in|link out|subflow:.*)$/;
/** Core nodes that store nothing, but may buffer a message. */
const BUFFERING_TYPES = /^(?:function|switch|delay|trigger|split|join|sort|batch|csv|xml)$/;

/** Whether `node` is another package's, may buffer a message, and calls `done` for it. */
export function reportsCompletion(node: RedNode): boolean {
  return (
    Boolean(node._expectedDoneCount) && !DATAGATE_TYPES.has(node.type) && !IMMEDIATE_TYPES.test(node.type)
  );
}

/** Any node that is not known to store nothing counts as a destination, identified by its id. */
function getDestinationKey(node: RedNode): string | undefined {
  const { type, id } = node;
  const isProcessor =
    (DATAGATE_TYPES.has(type) && type !== 'http-tuple-view') ||
    IMMEDIATE_TYPES.test(type) ||
    BUFFERING_TYPES.test(type);
  const key = destinations.get(node)?.key ?? (isProcessor ? undefined : `node:${id}`);
  return key && hash('sha256', key, 'hex').slice(0, 16);
}

interface Vertex {
  node: RedNode;
  destination: string | undefined;
  predecessors: Vertex[];
}

/** The running nodes downstream of a source's row output. It is a snapshot, valid until the next deploy. */
export class Topology {
  /** Sorted keys of the destinations that rows can reach. */
  readonly destinations: string[];
  /** The Node-RED hooks that are needed to follow messages through these nodes. */
  readonly hooks: ('onReceive' | 'onComplete' | 'onSend')[] = [];
  readonly #deployCount = deploys.count;
  readonly #vertices = new Map<string, Vertex>();

  constructor(RED: NodeRed, source: RedNode) {
    const root: Vertex = { node: source, destination: undefined, predecessors: [] };
    const queue = new Set([root]);
    for (const vertex of queue) {
      const { type, wires = [] } = vertex.node;
      const successors = (type === 'http-source' ? (wires[0] ?? []) : wires.flat()).flatMap(
        (id) => RED.nodes.getNode(id) ?? [],
      );
      if (successors.length === 0) vertex.destination ??= DEFAULT_DESTINATION;
      for (const node of successors) {
        const successor = this.#vertices.getOrInsertComputed(node.id, () => ({
          node,
          destination: getDestinationKey(node),
          predecessors: [],
        }));
        successor.predecessors.push(vertex);
        queue.add(successor);
      }
    }
    const keys = [...queue].flatMap(({ destination }) => destination ?? []);
    this.destinations = [...new Set([DEFAULT_DESTINATION, ...keys])].sort();
    const nodes = [...queue].map(({ node }) => node);
    if (nodes.some(reportsCompletion)) this.hooks.push('onReceive', 'onComplete');
    if (nodes.some(({ type }) => type === 'join')) this.hooks.push('onSend');
  }

  get isStale(): boolean {
    return this.#deployCount !== deploys.count;
  }

  createRouting(recipients: readonly string[]): Routing | undefined {
    const vertices = [...this.#vertices.values()];
    const isRecipient = ({ destination = '' }: Vertex): boolean => recipients.includes(destination);
    const onPath = new Set(vertices.filter(isRecipient));
    for (const { predecessors } of onPath) for (const vertex of predecessors) onPath.add(vertex);
    const routing = new Map<string, 'drop' | 'forward'>();
    for (const vertex of vertices) {
      if (!onPath.has(vertex)) routing.set(vertex.node.id, 'drop');
      else if (!isRecipient(vertex) && destinations.has(vertex.node)) routing.set(vertex.node.id, 'forward');
    }
    return routing.size > 0 ? routing : undefined;
  }
}
