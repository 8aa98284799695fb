import { createHash } from 'node:crypto';
import { GatewayError } from '../../lib/errors';
import { isLoopbackHost } from '../../lib/http/hosts';
import type { Fields } from '../../lib/json/objects';
import type { RemoteSubscription } from './api';
import { BrokerClient, type BrokerOptions, type Secrets } from './broker-client';
import { encodeForOrion } from './orion-encoding';

const DAY_MS = 86_400_000;
const DESCRIPTION_PATTERN = /^Datagate node (\S+) of Node-RED (\w+), path (\w+), options (\w+)$/;

export interface Owner {
  nodeId: string;
  /** Distinguishes two Node-RED instances that run copies of one flow. */
  instanceId: string;
  /** Returns the node's URL, or undefined while its server is not listening. */
  getEndpointUrl(): string | undefined;
}

function hashValue(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 12);
}

/** The node's server is not listening yet. It is not reported as an error. */
export class NotListeningError extends Error {}

export function getNotifyUrl(
  { brokerUrl, notifyUrl }: BrokerOptions,
  endpointUrl: string | undefined,
): string {
  if (notifyUrl !== undefined) return notifyUrl;
  if (endpointUrl === undefined) throw new NotListeningError();
  if (isLoopbackHost(new URL(endpointUrl).hostname) && !isLoopbackHost(new URL(brokerUrl).hostname))
    throw new GatewayError(
      'invalid_input',
      `A broker on another machine cannot reach ${endpointUrl}; set the notification URL.`,
    );
  return endpointUrl;
}

/**
 * One node's subscription at one broker. Nothing is stored locally: the `description` identifies the node and
 * its options, so the subscription is found again after a restart.
 */
export class Subscription {
  readonly broker: BrokerClient;
  /** Two subscriptions of a node with the same scope are the same one at the broker. */
  readonly scope: string;
  readonly #encodedNodeId: string;
  readonly #instanceHash: string;
  readonly #pathHash: string;
  readonly #identity: Fields;
  #id: string | undefined;

  constructor(
    readonly options: BrokerOptions,
    readonly secrets: Secrets,
    private readonly owner: Owner,
  ) {
    this.broker = new BrokerClient(options, secrets);
    this.#encodedNodeId = encodeForOrion(owner.nodeId);
    this.#instanceHash = hashValue(owner.instanceId);
    this.#pathHash = hashValue((options.api === 'v2' && options.servicePath) || '/#');
    this.#identity = this.broker.api.createIdentity(hashValue([this.#encodedNodeId, this.#instanceHash]));
    this.scope = hashValue([this.broker.url, options.service?.toLowerCase(), this.#pathHash]);
  }

  /** Creates, updates or resumes the subscription as needed. Resolves to the broker's delivery error, if any. */
  async ensure(): Promise<string | undefined> {
    const { broker, options } = this;
    const notifyUrl = getNotifyUrl(options, this.owner.getEndpointUrl());
    const body = broker.api.createBody({ options, notifyUrl, writeToken: this.secrets.writeToken });
    const fingerprint = hashValue([body, options.context]);
    body.description = `Datagate node ${this.#encodedNodeId} of Node-RED ${this.#instanceHash}, path ${this.#pathHash}, options ${fingerprint}`;

    const remote = (this.#id && (await broker.get(this.#id))) || (await this.#findOne(notifyUrl));
    // If a response is lost after this point, the next reconciliation searches by description.
    this.#id = undefined;
    const [, , , path, remoteFingerprint] = DESCRIPTION_PATTERN.exec(remote?.description ?? '') ?? [];
    const isCurrent = remoteFingerprint === fingerprint && remote?.notifyUrl === notifyUrl;
    const hasPathChanged = path !== undefined && path !== this.#pathHash;
    if (!remote || hasPathChanged || (!isCurrent && !broker.api.canPatch(remote, body))) {
      if (remote) await broker.remove(remote.id);
      this.#id = await broker.create({ ...this.#identity, ...body });
      return undefined;
    }

    const changes = { ...(isCurrent ? {} : body), ...this.#createResumePatch(remote) };
    if (Object.keys(changes).length > 0) await broker.patch(remote.id, changes);
    this.#id = remote.id;
    return isCurrent && remote.deliveryError ? broker.redact(remote.deliveryError) : undefined;
  }

  async remove(): Promise<void> {
    const ids = new Set(
      (await this.#findAll(this.options.notifyUrl ?? this.owner.getEndpointUrl())).map(({ id }) => id),
    );
    if (this.#id) ids.add(this.#id);
    for (const id of ids) await this.broker.remove(id);
  }

  /** The subscription is created without an expiry. One that another client sets is extended before it is reached. */
  #createResumePatch({ isInactive, expiryTime }: RemoteSubscription): Fields {
    const isExpiring = expiryTime < Date.now() + DAY_MS;
    if (!isInactive && !isExpiring) return {};
    return this.broker.api.createResumePatch(
      isExpiring ? new Date(Date.now() + 365 * DAY_MS).toISOString() : undefined,
    );
  }

  async #findOne(notifyUrl: string): Promise<RemoteSubscription | undefined> {
    const [first, ...duplicates] = await this.#findAll(notifyUrl);
    for (const { id } of duplicates) await this.broker.remove(id);
    return first;
  }

  /** A recreated container has a new instance id and the same URL, so `notifyUrl` also identifies the owner. */
  async #findAll(notifyUrl: string | undefined): Promise<RemoteSubscription[]> {
    return (await this.broker.list()).filter((remote) => {
      const [, node, instance] = DESCRIPTION_PATTERN.exec(remote.description) ?? [];
      const matchesDescription =
        node === this.#encodedNodeId && (instance === this.#instanceHash || remote.notifyUrl === notifyUrl);
      return matchesDescription || remote.id === this.#identity.id;
    });
  }
}
