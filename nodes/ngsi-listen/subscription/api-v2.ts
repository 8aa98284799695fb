import type { Fields } from '../../lib/json/objects';
import { type SubscriptionApi, hasLastDeliveryFailed, getString } from './api';
import { encodeForOrion } from './orion-encoding';
import { getAttributeNames } from './options';

/** Orion counts any HTTP response as a success, so the status code is checked too. */
function getDeliveryError(raw: Fields): string | undefined {
  if (hasLastDeliveryFailed(raw)) return getString(raw, 'notification.lastFailureReason') ?? 'no response';
  const code = Number(getString(raw, 'notification.lastSuccessCode'));
  return code >= 400 ? `HTTP ${code}` : undefined;
}

export const ngsiV2Api: SubscriptionApi = {
  path: '/v2/subscriptions',

  getScopeHeaders: ({ service, servicePath }) => ({
    'Fiware-Service': service,
    'Fiware-ServicePath': servicePath,
  }),

  createBody({ options, notifyUrl: url, writeToken }) {
    const { type, idPattern = '.*', q, deletions } = options;
    const attrs = getAttributeNames(options);
    const condition = {
      attrs: attrs.length > 0 ? attrs : undefined,
      expression: q === undefined ? undefined : { q },
      alterationTypes: deletions ? ['entityCreate', 'entityChange', 'entityDelete'] : undefined,
    };
    // X-Auth-Token is not set, because Orion forwards its client's token in it.
    const target = writeToken
      ? { httpCustom: { url, headers: { Authorization: encodeForOrion(`Bearer ${writeToken}`) } } }
      : { http: { url } };
    // Only `alterationType` distinguishes a deletion from an update.
    const notifiedAttributes = deletions ? [...(condition.attrs ?? ['*']), 'alterationType'] : attrs;
    return {
      subject: {
        entities: [{ idPattern, type }],
        condition: Object.values(condition).some(Boolean) ? condition : undefined,
      },
      notification: { ...target, attrs: notifiedAttributes, attrsFormat: 'normalized' },
    };
  },

  createIdentity: () => ({}),

  parseSubscription: (raw) => ({
    id: getString(raw, 'id') ?? '',
    description: getString(raw, 'description') ?? '',
    notifyUrl: getString(raw, 'notification.http.url') ?? getString(raw, 'notification.httpCustom.url'),
    isInactive: raw.status === 'inactive' || raw.status === 'expired' || raw.status === 'oneshot',
    expiryTime: Date.parse(getString(raw, 'expires') ?? ''),
    deliveryError: getDeliveryError(raw),
    raw,
  }),

  canPatch: () => true,

  createResumePatch: (expires) => ({ status: 'active', expires }),
};
