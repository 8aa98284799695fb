import { GatewayError, getErrorMessage } from '../../lib/errors';
import type { Route } from '../../lib/http/route';
import { type Fields, getOwn } from '../../lib/json/objects';
import { createValidator } from '../../lib/json/validate';
import { text } from '../../lib/options/declare';
import { isEnvReference, readOptions } from '../../lib/options/read';
import { BrokerClient } from './broker-client';
import { subscriptionOption } from './options';
import type { Subscription } from './subscription';

const validateRequest = createValidator<Fields & { subscription: Fields }>({
  type: 'object',
  required: ['subscription'],
  properties: { id: { type: 'string' }, subscription: { type: 'object' }, brokerToken: { type: 'string' } },
});

const REQUEST_OPTIONS = { subscription: subscriptionOption, brokerToken: text() };
/** Only these options affect the connection, so an incomplete dialog can be tested. */
const CONNECTION_OPTIONS = ['brokerUrl', 'api', 'service', 'servicePath', 'context'];

/** Creates the route of the dialog's test button, which lists the broker's subscriptions. */
export function createBrokerTestRoute(getDeployed: (nodeId: string) => Subscription | undefined): Route {
  return {
    method: 'POST',
    path: '/ngsi-listen/test-broker',
    // Requires write access, because the client chooses the URL that Node-RED requests.
    intent: 'write',
    async handle(context) {
      const body = validateRequest(
        await context.readJson(),
        (reason) => new GatewayError('invalid_input', `Invalid request body: ${reason}.`),
      );
      const broker = createBrokerClient(body, body.subscription, getDeployed(String(body.id)));
      const result = await broker.list().then(
        ({ length }) => ({ ok: true, subscriptions: length }),
        (error: unknown) => ({ ok: false, problem: getErrorMessage(error) }),
      );
      context.sendJson(200, result);
    },
  };
}

/** `body.brokerToken` is absent if the user has not changed the stored token. */
function createBrokerClient(
  body: Fields,
  formValues: Fields,
  deployed: Subscription | undefined,
): BrokerClient {
  const resolveOption = (name: string): unknown => {
    if (!isEnvReference(formValues[name])) return formValues[name];
    if (!deployed)
      throw new GatewayError(
        'invalid_input',
        `Deploy first, so that ${String(formValues[name])} has a value.`,
      );
    return getOwn(deployed.options, name);
  };
  const connection = {
    ...Object.fromEntries(CONNECTION_OPTIONS.map((name) => [name, resolveOption(name)])),
    type: 'Any',
  };
  const { subscription, brokerToken } = readOptions(REQUEST_OPTIONS, { ...body, subscription: connection });
  if (!subscription?.brokerUrl) throw new GatewayError('invalid_input', "Give the broker's URL first.");
  const options = { ...subscription, brokerUrl: subscription.brokerUrl };

  // The stored token goes only to the broker that it was deployed for.
  const isSameBroker =
    deployed && new URL(deployed.options.brokerUrl).origin === new URL(options.brokerUrl).origin;
  const storedToken = isSameBroker ? deployed.secrets.brokerToken : undefined;
  const useStored = body.brokerToken === undefined || isEnvReference(brokerToken);
  return new BrokerClient(options, { brokerToken: useStored ? storedToken : brokerToken });
}
