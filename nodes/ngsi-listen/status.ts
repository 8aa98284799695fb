import type { Status, Translate } from '../lib/status';
import type { SubscriptionState } from './subscription/reconciler';

/** The entities received so far, and the state of the subscription if there is one. */
export function createStatus(
  translate: Translate,
  { count, droppedCount }: { count: number; droppedCount: number },
  state: SubscriptionState | undefined,
): Status {
  const formatText = (key: string, values?: Record<string, unknown>): string =>
    translate(`ngsi-listen.status.${key}`, values);
  const counts = count > 0 ? [formatText('entities', { number: count })] : [];
  if (droppedCount > 0) counts.push(formatText('droppedDeletions', { number: droppedCount }));
  const withCounts = (level: Status['level'], part: string): Status => ({
    level,
    text: [...counts, part].join(' · '),
  });
  switch (state?.kind) {
    case undefined:
      return { level: 'ok', text: counts[0] ?? formatText('listening') };
    case 'subscribing':
      return withCounts('busy', formatText('subscribing'));
    case 'subscribed':
      return withCounts('ok', formatText('subscribed'));
    case 'undelivered':
      return withCounts('warning', formatText('undelivered', { reason: state.reason }));
    case 'failed':
      return withCounts('error', formatText('retrying', { reason: state.error.message }));
  }
}

/** Returns the reason why notifications are not arriving, if `state` has one. */
export function describeFailure(state: SubscriptionState): string | undefined {
  if (state.kind === 'failed') return state.error.message;
  return state.kind === 'undelivered'
    ? `The broker cannot deliver notifications: ${state.reason}`
    : undefined;
}
