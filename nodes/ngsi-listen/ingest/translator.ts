import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { GatewayError } from '../../lib/errors';
import { type Fields, setOwn } from '../../lib/json/objects';
import { parseMessageJson } from '../../lib/json/parse';
import { parseInSlices } from '../../lib/json/parse-in-slices';
import { mapNames, type MappedNames } from '../mapping/apply';
import { canBacktrack, compileNamePattern } from '../mapping/java-pattern';
import { parseNameMappings, listPatterns, type ServiceRule } from '../mapping/rules';
import { createNotificationError } from '../../lib/ngsi/entities';
import { isDeletedEntity } from '../../lib/ngsi/deletion';
import type { Entity } from '../../lib/ngsi/model';
import { PAYLOAD_FACTORIES, type PayloadFactory } from './payloads';
import { readNotification } from '../../lib/ngsi/notification';
import type { Settings } from '../options';
import { matchWithTimeout } from '../mapping/match-timeout';

/** The timeout for patterns that can backtrack: per notification, plus an amount per entity. */
const PATTERN_TIMEOUT_MS = 500;
const PATTERN_TIMEOUT_PER_ENTITY_MS = 0.02;

type RequestHeaders = Record<string, string | undefined>;

/** The messages of a parsed notification. They are created lazily, which spreads the work over several ticks. */
export interface MessageBatch {
  count: number;
  /** The number of deletion notices that were dropped, because the subscription has `deletions` off. */
  droppedCount: number;
  /** Whether the body is an NGSI-LD `Notification` of a subscription. */
  isLdNotification: boolean;
  createMessage(index: number): Fields;
}

export function parseBody(text: string): Promise<unknown> {
  if (text === '') throw createNotificationError('the body is empty');
  return parseInSlices(text, parseMessageJson);
}

/** Converts a request to one message per entity, or throws before any message is created. */
export class Translator {
  readonly #rules: ServiceRule[];
  readonly #headerPattern: RegExp | undefined;
  /** Each timeout starts a watchdog thread, so linear-time patterns run without one. */
  readonly #needsTimeout: { rules: boolean; headers: boolean };
  readonly #createPayload: PayloadFactory;

  /** A header whose value is in `secrets` is never copied to a message. */
  constructor(
    private readonly settings: Settings,
    private readonly secrets: string[],
  ) {
    const { nameMappings = '', headerPattern, payloadFormat } = settings;
    this.#rules = parseNameMappings(nameMappings);
    this.#headerPattern = headerPattern === undefined ? undefined : compileNamePattern(headerPattern, 'i');
    this.#needsTimeout = {
      rules: listPatterns(this.#rules).some(canBacktrack),
      headers: this.#headerPattern !== undefined && canBacktrack(this.#headerPattern),
    };
    this.#createPayload = PAYLOAD_FACTORIES[payloadFormat];
  }

  translate(body: unknown, incoming: IncomingHttpHeaders, timestamp = Date.now()): MessageBatch {
    const requestHeaders = incoming as RequestHeaders;
    const formatHeaders = {
      v2: requestHeaders['ngsiv2-attrsformat'],
      ld: requestHeaders['ngsild-attribute-format'],
    };
    const notification = readNotification(body, formatHeaders);
    const { dialect, format, style, subscriptionId, entities } = notification;
    const service =
      requestHeaders['ngsild-tenant'] || requestHeaders['fiware-service'] || this.settings.defaultService;
    // The second name of each header is Draco's.
    const pathHeader = requestHeaders['fiware-servicepath'] || requestHeaders['fiware-service-path'];
    const correlator = requestHeaders['fiware-correlator'] || requestHeaders['correlation-id'];
    const paths = this.#parseServicePaths(pathHeader, entities.length);
    const transactionId = randomUUID();
    const extraHeaders = this.#needsTimeout.headers
      ? matchWithTimeout(PATTERN_TIMEOUT_MS, 'headerPattern', () => this.#selectExtraHeaders(requestHeaders))
      : this.#selectExtraHeaders(requestHeaders);
    const getServicePath = (index: number): string => paths[index] ?? (paths[0] as string);
    const mapEntityNames = (entity: Entity, index: number): MappedNames =>
      mapNames(this.#rules, service, getServicePath(index), entity, style);
    // A mapping that can time out runs before the first message is sent.
    const mappedNames = this.#needsTimeout.rules
      ? matchWithTimeout(
          PATTERN_TIMEOUT_MS + PATTERN_TIMEOUT_PER_ENTITY_MS * entities.length,
          'nameMappings',
          () => entities.map(mapEntityNames),
        )
      : undefined;

    const { subscription } = this.settings;
    const isDeleted = (entity: Entity): boolean => isDeletedEntity(notification, entity);
    const sentIndexes =
      subscription?.brokerUrl && !subscription.deletions && entities.some(isDeleted)
        ? entities.flatMap((entity, index) => (isDeleted(entity) ? [] : [index]))
        : undefined;

    const createMessage = (messageIndex: number): Fields => {
      const index = sentIndexes?.[messageIndex] ?? messageIndex;
      const entity = entities[index] as Entity;
      const names = mappedNames?.[index] ?? mapEntityNames(entity, index);
      const standardHeaders = {
        'fiware-service': service,
        'fiware-servicepath': getServicePath(index),
        'fiware-correlator': correlator || transactionId,
        'transaction-id': transactionId,
        timestamp,
        'mapped-fiware-service': names.service,
        'mapped-fiware-service-path': names.servicePath,
      };
      const headers = extraHeaders ? { ...extraHeaders, ...standardHeaders } : standardHeaders;
      const ngsi: Fields = { headers, dialect, format, subscriptionId, original: entity.original };
      if (isDeleted(entity)) ngsi.deleted = true;
      return { topic: names.id, payload: this.#createPayload(notification, entity, names), ngsi };
    };
    const count = (sentIndexes ?? entities).length;
    return {
      count,
      droppedCount: entities.length - count,
      isLdNotification: dialect === 'ld' && subscriptionId !== null,
      createMessage,
    };
  }

  /** One path for each entity, by position, or a single path for all. */
  #parseServicePaths(header: string | undefined, entityCount: number): string[] {
    const { defaultServicePath } = this.settings;
    if (!header) return [defaultServicePath];
    const paths = header.split(',').map((item) => {
      const path = item.trim() || defaultServicePath;
      return path.startsWith('/') ? path : `/${path}`;
    });
    if (paths.length === entityCount || paths.every((path) => path === paths[0])) return paths;
    const counts = `${paths.length} paths for ${entityCount} ${entityCount === 1 ? 'entity' : 'entities'}`;
    throw new GatewayError(
      'invalid_service_path',
      `Fiware-ServicePath lists ${counts}; send one for each, or one for all.`,
    );
  }

  #selectExtraHeaders(requestHeaders: RequestHeaders): Fields | undefined {
    const pattern = this.#headerPattern;
    if (!pattern) return undefined;
    const extraHeaders: Fields = {};
    for (const [name, value] of Object.entries(requestHeaders)) {
      const isSecret = this.secrets.includes(String(value).replace(/^Bearer +/i, ''));
      if (pattern.test(name) && !isSecret) setOwn(extraHeaders, name, value);
    }
    return extraHeaders;
  }
}
