import type { Fields } from '../../lib/json/objects';
import { getPropertyPath } from '../../lib/json/property-path';
import type { SubscriptionOptions } from './options';

/** A subscription as a broker reports it. */
export interface RemoteSubscription {
  id: string;
  description: string;
  notifyUrl: unknown;
  /** Paused, inactive, expired or about to become so. */
  isInactive: boolean;
  /** In milliseconds; NaN for a permanent one. */
  expiryTime: number;
  /** The error of the broker's latest notification, if it failed. */
  deliveryError: string | undefined;
  raw: Fields;
}

export interface SubscriptionSpec {
  options: SubscriptionOptions;
  notifyUrl: string;
  writeToken: string | undefined;
}

/** The differences between the NGSIv2 and NGSI-LD subscription APIs. */
export interface SubscriptionApi {
  path: string;
  getScopeHeaders(options: SubscriptionOptions): Record<string, string | undefined>;
  /** Returns the subscription body without `description` and `id`. It is hashed, so its key order must not change. */
  createBody(spec: SubscriptionSpec): Fields;
  /** Returns the properties that are sent only on creation. `key` is unique to the node. */
  createIdentity(key: string): Fields;
  parseSubscription(raw: Fields): RemoteSubscription;
  /** Whether a PATCH with `body` replaces every previous option. */
  canPatch(remote: RemoteSubscription, body: Fields): boolean;
  createResumePatch(expires: string | undefined): Fields;
}

export function getString(value: unknown, path: string): string | undefined {
  const property = getPropertyPath(value, path);
  return typeof property === 'string' || typeof property === 'number' ? String(property) : undefined;
}

/** Whether the latest notification failed, by the times that both APIs report. */
export function hasLastDeliveryFailed(raw: Fields): boolean {
  const getTime = (name: string): number => Date.parse(getString(raw, `notification.${name}`) ?? '') || 0;
  return getTime('lastFailure') > getTime('lastSuccess');
}
