import { setTimeout as sleep } from 'node:timers/promises';
import { GatewayError } from '../../lib/errors';
import { deploys } from '../../lib/flow-control/deploys';
import type { FlowProducer } from '../../lib/flow-control/producer';
import type { RequestContext } from '../../lib/http/request-context';
import { escapeRoutePath } from '../../lib/http/paths';
import type { Route } from '../../lib/http/route';
import { MAX_WAIT_MS } from '../../lib/limits';
import { waitWithTimeout } from '../../lib/async/timeout';
import { type Settings, getUrlPath } from '../options';
import type { RawNotification, PendingConfirmations } from './pending-confirmations';
import type { Outbox } from './outbox';
import type { RejectionReporter } from './rejection-reporter';
import { Throttle } from './throttle';
import { type MessageBatch, parseBody, type Translator } from './translator';

const TEXT_TYPE = 'text/plain; charset=utf-8';

export interface ReceiverDependencies {
  translator: Translator;
  producer: FlowProducer;
  outbox: Outbox;
  confirmations: PendingConfirmations;
  rejections: RejectionReporter;
  onAccepted(): void;
}

/** Handles the node's routes. A notification is accepted or rejected atomically. */
export class Receiver {
  readonly #throttle: Throttle | undefined;
  readonly #closing = new AbortController();

  constructor(
    private readonly settings: Settings,
    private readonly dependencies: ReceiverDependencies,
  ) {
    const { maxBytesPerSecond } = settings;
    this.#throttle = maxBytesPerSecond === undefined ? undefined : new Throttle(maxBytesPerSecond);
  }

  get routes(): Route[] {
    const path = escapeRoutePath(this.settings.path);
    return [
      { method: 'POST', path, intent: 'write', handle: (context) => this.#handleNotification(context) },
      { method: 'HEAD', path, intent: 'read', handle: (context) => context.send(200) },
      {
        method: 'GET',
        path: `${path}/healthcheck`,
        intent: 'read',
        handle: (context) => context.send(200, 'OK', TEXT_TYPE),
      },
      {
        method: 'DELETE',
        path: `${path}/holds/:id`,
        intent: 'write',
        handle: (context) => this.#handleConfirmation(context),
      },
    ];
  }

  /** Makes active requests proceed immediately, so that they do not delay the deploy. */
  cancelWaits(): void {
    this.#closing.abort();
    this.dependencies.producer.close();
  }

  async #handleNotification(context: RequestContext): Promise<void> {
    const { translator, producer, rejections } = this.dependencies;
    const body = await context.readBytes();
    const startTime = performance.now();
    try {
      const delayMs = this.#throttle?.reserveBytes(
        Number(context.getHeader('content-length') ?? body.length),
        startTime,
      );
      const text = context.decodeBody(body);
      const { headers } = context.req;
      const timestamp = Date.now();
      const messages = translator.translate(await parseBody(text), headers, timestamp);
      if (delayMs) await sleep(delayMs, undefined, { signal: this.#closing.signal }).catch(() => undefined);
      if (context.getHeader('x-prefer-acknowledge-uri')?.toLowerCase() === 'true')
        return this.#deferNotification(context, { text, headers, timestamp }, body.length);
      if (producer.isCongested) await this.#waitForCapacity(startTime);
      this.#acceptMessages(context, messages, this.settings.returnCode, startTime);
    } catch (error) {
      rejections.attachBody(context, body);
      throw error;
    }
  }

  #deferNotification(context: RequestContext, notification: RawNotification, bytes: number): void {
    const id = this.dependencies.confirmations.add(notification, bytes, this.settings.maxUnconfirmedSeconds);
    const location = `${context.basePath}${getUrlPath(this.settings)}/holds/${id}`;
    Object.assign(context.headers, { Location: location, 'x-location-uri-intent': 'flowfile-hold' });
    context.send(303, location, TEXT_TYPE);
  }

  async #handleConfirmation(context: RequestContext): Promise<void> {
    const startTime = performance.now();
    if (this.dependencies.producer.isCongested) await this.#waitForCapacity(startTime);
    const { text, headers, timestamp } = this.dependencies.confirmations.remove(context.getParam('id'));
    this.#acceptMessages(
      context,
      this.dependencies.translator.translate(await parseBody(text), headers, timestamp),
      200,
      startTime,
    );
  }

  async #waitForCapacity(startTime: number): Promise<void> {
    if (await waitWithTimeout(this.dependencies.producer.waitForCapacity(), getRemainingMs(startTime)))
      return;
    const cause = deploys.isActive ? 'The flows are being deployed' : 'The storing nodes are not keeping up';
    throw new GatewayError('unavailable', `${cause}; the notification was rejected.`);
  }

  #acceptMessages(context: RequestContext, messages: MessageBatch, status: number, startTime: number): void {
    // NGSI-LD specifies 200 for a notification, and Stellio counts any other status as a failed delivery.
    const pendingStatus = messages.isLdNotification ? status : 202;
    const commitPosition = this.dependencies.producer.commits.sequence;
    this.dependencies.outbox.add(messages, (error) => {
      if (error)
        this.#rejectRequest(
          context,
          new GatewayError('send_failed', `Sending the messages failed: ${error.message}`),
        );
      else if (deploys.isActive) void this.#respondAfterDeploy(context, messages, status, startTime);
      else
        this.#respondWhenStored(
          context,
          messages,
          { stored: status, pending: pendingStatus },
          startTime,
          commitPosition,
        );
      this.dependencies.onAccepted();
    });
  }

  /** A slow commit is not an error: the data is retained, and Orion-LD pauses a failing subscription. */
  #respondWhenStored(
    context: RequestContext,
    messages: MessageBatch,
    statuses: { stored: number; pending: number },
    startTime: number,
    commitPosition: number,
  ): void {
    this.dependencies.producer.commits.onCommitted(commitPosition, getRemainingMs(startTime), (outcome) => {
      if (outcome instanceof Error)
        this.#rejectRequest(context, new GatewayError('unavailable', `Storing failed: ${outcome.message}`));
      else this.#sendAccepted(context, statuses[outcome], messages);
    });
  }

  /** The messages are redelivered after a deploy, but a shutdown starts with the same event. */
  async #respondAfterDeploy(
    context: RequestContext,
    messages: MessageBatch,
    status: number,
    startTime: number,
  ): Promise<void> {
    if (await waitWithTimeout(deploys.waitUntilEnded(), getRemainingMs(startTime)))
      return this.#sendAccepted(context, status, messages);
    this.#rejectRequest(
      context,
      new GatewayError(
        'unavailable',
        'The flows stopped; the notification is delivered only if they start again.',
      ),
    );
  }

  #sendAccepted(context: RequestContext, status: number, messages: MessageBatch): void {
    context.metrics?.countAccepted(messages.count, false);
    context.send(status);
  }

  /** Sends an error response after the route handler has returned. */
  #rejectRequest(context: RequestContext, error: GatewayError): void {
    context.sendError(error);
    this.dependencies.rejections.reportRejection(error, context, true);
  }
}

function getRemainingMs(startTime: number): number {
  return Math.max(0, startTime + MAX_WAIT_MS - performance.now());
}
