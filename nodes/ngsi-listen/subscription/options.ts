import { GatewayError } from '../../lib/errors';
import { choice, boolean, group, list, number, text, type Values } from '../../lib/options/declare';
import { FORBIDDEN_IN_ORION } from './orion-encoding';

export function validateServicePath(path: string): void {
  if (!path.startsWith('/'))
    throw new GatewayError('invalid_input', `A service path starts with a slash; write "/${path}".`);
}

function validateUrl(url: string): void {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol))
    throw new GatewayError('invalid_input', 'Enter an absolute URL that starts with http:// or https://.');
  if (parsed.username || parsed.password)
    throw new GatewayError(
      'invalid_input',
      'Credentials in the URL would be exported with the flow; use a token instead.',
    );
}

function validateHeaderValue(value: string): void {
  if (/[^ -~]/.test(value))
    throw new GatewayError(
      'invalid_input',
      'The value is sent as a header, so it can contain only ASCII characters.',
    );
}

const fields = {
  brokerUrl: text({ check: validateUrl }),
  api: choice(['v2', 'ld'], { default: 'v2' }),
  notifyUrl: text({ check: validateUrl }),
  service: text({ check: validateHeaderValue }),
  servicePath: text({ check: (path: string) => [validateServicePath(path), validateHeaderValue(path)] }),
  type: text(),
  idPattern: text(),
  attributes: list(text()),
  q: text(),
  context: text({ check: validateUrl }),
  deletions: boolean(),
  checkSeconds: number({ default: 30, minimum: 0.05, maximum: 86_400 }),
};

export type SubscriptionOptions = Values<typeof fields>;

/** An item may itself be a comma list. */
export function getAttributeNames({ attributes = [] }: SubscriptionOptions): string[] {
  return attributes.flatMap((item) => item.split(',').map((name) => name.trim())).filter(Boolean);
}

function validateSubscription(subscription: SubscriptionOptions): void {
  const { brokerUrl, api, notifyUrl = '', type, idPattern } = subscription;
  if (!brokerUrl) return;
  const [forbidden] = (api === 'v2' && FORBIDDEN_IN_ORION.exec(notifyUrl)) || [];
  if (forbidden)
    throw new GatewayError(
      'invalid_input',
      `Orion refuses a notification URL that contains ${forbidden}; remove that character.`,
    );
  if (api === 'ld' && !type && (idPattern || getAttributeNames(subscription).length === 0))
    throw new GatewayError(
      'invalid_input',
      'An NGSI-LD subscription needs an entity type, or else attributes and no id pattern.',
    );
}

/** Without a `brokerUrl` there is no subscription. */
export const subscriptionOption = group(fields, { check: validateSubscription });
