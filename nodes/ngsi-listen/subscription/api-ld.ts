import { getPropertyPath } from '../../lib/json/property-path';
import { type SubscriptionApi, hasLastDeliveryFailed, getString } from './api';
import { getAttributeNames } from './options';

/** A PATCH cannot remove these properties. */
const OPTIONAL_PROPERTIES = [
  'entities',
  'watchedAttributes',
  'q',
  'notification.attributes',
  'notification.endpoint.receiverInfo',
];
const CHANGE_TRIGGERS = ['attributeCreated', 'attributeUpdated'];

function isSet(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

export const ngsiLdApi: SubscriptionApi = {
  path: '/ngsi-ld/v1/subscriptions',

  getScopeHeaders: ({ service, context }) => ({
    'NGSILD-Tenant': service,
    Link:
      context &&
      `<${new URL(context).href}>; rel="http://www.w3.org/ns/json-ld#context"; type="application/ld+json"`,
  }),

  createBody({ options, notifyUrl: uri, writeToken }) {
    const { type, idPattern, q, deletions } = options;
    const names = getAttributeNames(options);
    const attributes = names.length > 0 ? names : undefined;
    // Orion-LD forwards its client's token in either header, which can replace one of these.
    const receiverInfo = writeToken && [
      { key: 'Authorization', value: `Bearer ${writeToken}` },
      { key: 'X-Auth-Token', value: writeToken },
    ];
    return {
      entities: type && [{ type, idPattern }],
      watchedAttributes: attributes,
      q,
      notificationTrigger: deletions ? [...CHANGE_TRIGGERS, 'attributeDeleted', 'entityDeleted'] : undefined,
      notification: {
        attributes,
        format: 'normalized',
        endpoint: { uri, accept: 'application/json', receiverInfo },
      },
    };
  },

  createIdentity: (key) => ({ id: `urn:ngsi-ld:Subscription:datagate-${key}`, type: 'Subscription' }),

  parseSubscription: (raw) => ({
    id: getString(raw, 'id') ?? '',
    description: getString(raw, 'description') ?? '',
    notifyUrl: getString(raw, 'notification.endpoint.uri'),
    isInactive: raw.isActive === false || raw.status === 'paused' || raw.status === 'expired',
    expiryTime: Date.parse(getString(raw, 'expiresAt') ?? ''),
    deliveryError: hasLastDeliveryFailed(raw)
      ? (getString(raw, 'notification.lastErrorReason') ?? 'no response, or a status other than 200')
      : undefined,
    raw,
  }),

  canPatch({ raw }, body) {
    const reportsDeletions = [raw.notificationTrigger].flat().includes('entityDeleted');
    if (reportsDeletions && !body.notificationTrigger) return false;
    return OPTIONAL_PROPERTIES.every(
      (path) => isSet(getPropertyPath(body, path)) || !isSet(getPropertyPath(raw, path)),
    );
  },

  createResumePatch: (expiresAt) => ({ isActive: true, expiresAt }),
};
