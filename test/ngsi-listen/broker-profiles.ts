const isSuccessStatus = (status) => status >= 200 && status < 300;

const ORION_LD = {
  api: 'ld',
  maxLimit: 1000,
  limitError: { status: 400, type: 'BadRequestData' },
  mergesNotification: true,
  hasLazyTenants: true,
  isDelivered: isSuccessStatus,
};

/**
 * How the brokers' subscription APIs differ. Orion's profile follows its manual. The others follow the source code
 * of Orion-LD (526127ca5), Scorpio (ca019cf5f) and Stellio (9acbf8194).
 *
 * - `limitError`: the response to a `limit` above `maxLimit`.
 * - `triggerError`: the response to a body with `notificationTrigger`.
 * - `defaultTriggers`: reported for a subscription that was created without `notificationTrigger`.
 * - `mergesNotification`: a PATCH merges into `notification`, instead of replacing it.
 * - `hasLazyTenants`: a tenant that has no data yet responds to GET with 404.
 * - `isDelivered`: whether a notification's response status counts as a success.
 */
export const BROKER_PROFILES: Record<string, any> = {
  Orion: { api: 'v2', maxLimit: 1000, limitError: { status: 400 }, isDelivered: () => true },
  'Orion-LD': { ...ORION_LD, triggerError: { status: 400, title: 'Invalid field for Subscription' } },
  'Orion-LD -experimental': { ...ORION_LD, triggerError: { status: 501, title: 'Not Implemented' } },
  Scorpio: {
    api: 'ld',
    maxLimit: 1000,
    limitError: { status: 403, type: 'TooManyResults' },
    hasLazyTenants: true,
    isDelivered: isSuccessStatus,
  },
  Stellio: {
    api: 'ld',
    maxLimit: 100,
    limitError: { status: 403, type: 'TooManyResults' },
    defaultTriggers: ['attributeCreated', 'attributeUpdated'],
    isDelivered: (status) => status === 200,
  },
};
