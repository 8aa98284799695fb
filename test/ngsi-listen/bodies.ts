import * as fc from 'fast-check';

const WORDS =
  `id type data value object json languageMap datasetId metadata attributes name contextElement features
  contextResponses properties geometry subscriptionId @context @id @type @value __proto__ toString speed`.split(
    /\s+/,
  );
const KINDS = ['Notification', 'Feature', 'FeatureCollection', 'Property', 'Relationship', 'Room', ''];

const almostValid = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 0, 1.5, ...KINDS),
    fc.array(tie('value'), { maxLength: 3 }),
    tie('object'),
  ),
  object: fc.dictionary(fc.constantFrom(...WORDS), tie('value'), { maxKeys: 5 }),
}));
const { value, object } = almostValid as any;

const withProperties = (properties) =>
  fc.tuple(object, fc.record(properties)).map(([noise, required]: any) => ({ ...noise, ...required }));
const createArrayArbitrary = (item) => fc.array(item, { maxLength: 3 });
const named = { id: fc.constant('E1'), type: fc.constantFrom(...KINDS) };
const feature = withProperties({ ...named, properties: object, geometry: value });
const element = withProperties({
  ...named,
  attributes: createArrayArbitrary(withProperties({ name: fc.constantFrom(...WORDS) })),
});

/** Any JSON, weighted towards what is almost a notification. */
export const anyBody = fc.oneof(
  fc.jsonValue(),
  value,
  withProperties(named),
  withProperties({ data: createArrayArbitrary(withProperties(named)) }),
  fc.record({ type: fc.constant('Notification'), data: createArrayArbitrary(withProperties(named)) }),
  fc.record({
    data: fc.record({ type: fc.constant('FeatureCollection'), features: createArrayArbitrary(feature) }),
  }),
  fc.record({ contextResponses: createArrayArbitrary(fc.record({ contextElement: element })) }),
);
