import { type Fields, isRecord } from '../json/objects';
import type { AttributeStyle } from './model';

/** The keys under which the NGSI-LD attribute types store their value. */
const VALUE_KEYS = ['value', 'object', 'languageMap', 'vocab', 'json', 'valueList', 'objectList'];
const RESERVED_KEYS = new Set([
  ...VALUE_KEYS,
  ...`type observedAt unitCode datasetId instanceId createdAt modifiedAt deletedAt lang objectType
      previousValue previousObject previousLanguageMap previousVocab previousJson`.split(/\s+/),
]);
const ATTRIBUTE_TYPE = /^(?:Geo|Language|Vocab|Vocabulary|Json|List)?(?:Property|Relationship)$/;
/** The value of a deleted attribute. */
const NULL_URN = 'urn:ngsi-ld:null';
const TIME_TYPES = new Set<unknown>(['DateTime', 'Date', 'Time', 'ISO8601']);

function findValueKey(instance: Fields): string | undefined {
  return VALUE_KEYS.find((name) => instance[name] !== undefined);
}

function isInstance(value: unknown): value is Fields {
  if (!isRecord(value) || findValueKey(value) === undefined) return false;
  return value.type === undefined || (typeof value.type === 'string' && ATTRIBUTE_TYPE.test(value.type));
}

function isMultiAttribute(value: unknown): value is Fields[] {
  return (
    Array.isArray(value) &&
    value.every(isInstance) &&
    value.some((instance) => instance.datasetId !== undefined || instance.type !== undefined)
  );
}

/** Whether an attribute declares its NGSI-LD type, as in the normalized format. */
export function isTyped(attribute: unknown): boolean {
  const instance: unknown = isMultiAttribute(attribute) ? attribute[0] : attribute;
  return isInstance(instance) && instance.type !== undefined;
}

/** Distinguishes a concise attribute from an object value that has a `value` property. */
export function isUnambiguouslyConcise(attribute: unknown): boolean {
  if (!isInstance(attribute)) return isMultiAttribute(attribute);
  return Object.entries(attribute).every(
    ([name, property]) => RESERVED_KEYS.has(name) || isInstance(property),
  );
}

/** An attribute's bare value. Several instances become `{dataset: {<datasetId or @none>: value}}`. */
export function getLinkedValue(attribute: unknown, style: AttributeStyle): unknown {
  if (style === 'keyValues') return unwrapLiteral(attribute);
  if (isInstance(attribute)) return getInstanceValue(attribute);
  if (!isMultiAttribute(attribute)) return unwrapLiteral(attribute);
  const values = attribute.map(getInstanceValue);
  if (values.length === 1) return values[0];
  const dataset = Object.fromEntries(
    attribute.map(({ datasetId }, index) => [
      typeof datasetId === 'string' ? datasetId : '@none',
      values[index],
    ]),
  );
  // Instances that share a dataset would overwrite each other.
  return Object.keys(dataset).length === values.length ? { dataset } : values;
}

function getInstanceValue(instance: Fields): unknown {
  const valueKey = findValueKey(instance) ?? 'value';
  return valueKey === 'json' ? instance.json : unwrapLiteral(instance[valueKey]);
}

/** Whether `value` is the empty or blank string that IoT agents send for a time that is not set yet. */
export function isBlankTime(type: unknown, value: unknown): boolean {
  return typeof value === 'string' && TIME_TYPES.has(type) && value.trim() === '';
}

/**
 * Unwraps a JSON-LD typed value, such as `{"@type": "DateTime", "@value": "…"}`. The core context aliases both
 * keywords, so a time can also be `{"type": "DateTime", "value": "…"}`.
 */
export function unwrapLiteral(value: unknown): unknown {
  if (!isRecord(value)) return value === NULL_URN ? null : value;
  if (value['@none'] === NULL_URN) return null;
  const type = value['@type'] ?? value.type;
  const content = '@value' in value ? value['@value'] : value.value;
  const isLiteral =
    ('@value' in value && '@type' in value) ||
    (TIME_TYPES.has(type) && content !== undefined && Object.keys(value).length === 2);
  if (!isLiteral) return value;
  return isBlankTime(type, content) ? null : content;
}
