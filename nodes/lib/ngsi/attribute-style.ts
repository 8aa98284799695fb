import { isRecord } from '../json/objects';
import { isUnambiguouslyConcise, isTyped } from './linked-data';
import { type Entity, isAttribute, type AttributeStyle } from './model';

/** The properties of an NGSI-LD entity that are not wrapped in any format. */
const UNWRAPPED_KEYS = new Set(['createdAt', 'modifiedAt', 'deletedAt', 'expiresAt', 'scope']);
const WRAPPER_KEYS = new Set(['type', 'value', 'metadata']);

export function someAttribute(
  entities: Entity[],
  predicate: (attribute: unknown, name: string) => boolean,
): boolean {
  for (const { properties } of entities) {
    for (const name in properties) if (isAttribute(name) && predicate(properties[name], name)) return true;
  }
  return false;
}

/** Whether an NGSIv2 attribute has the normalized shape. */
export function isWrapped(attribute: unknown): attribute is { value: unknown } {
  return isRecord(attribute) && attribute.value !== undefined;
}

function isStrictlyWrapped(attribute: unknown): boolean {
  return isWrapped(attribute) && Object.keys(attribute).every((name) => WRAPPER_KEYS.has(name));
}

/**
 * An unwrapped object value can resemble a wrapped attribute, so a header that declares keyValues takes
 * precedence. `formatHeader` is in lower case.
 */
export function detectV2Style(entities: Entity[], formatHeader: string): AttributeStyle {
  if (formatHeader.endsWith('keyvalues')) return 'keyValues';
  if (!formatHeader.endsWith('normalized'))
    return someAttribute(entities, (attribute) => !isStrictlyWrapped(attribute)) ? 'keyValues' : 'normalized';
  return someAttribute(entities, isWrapped) || !someAttribute(entities, () => true)
    ? 'normalized'
    : 'keyValues';
}

/** Older Orion-LD versions send only the NGSIv2 header. A fully typed body takes precedence over it. */
export function detectLdStyle(
  entities: Entity[],
  formatHeader: string,
  v2FormatHeader: string,
): AttributeStyle {
  if (formatHeader === 'simplified' || formatHeader === 'keyvalues') return 'keyValues';
  if (formatHeader === 'concise') return 'concise';
  const hasUntypedAttribute = someAttribute(
    entities,
    (attribute, name) => !isTyped(attribute) && !UNWRAPPED_KEYS.has(name),
  );
  if (!hasUntypedAttribute) return 'normalized';
  if (v2FormatHeader === 'keyvalues') return 'keyValues';
  if (someAttribute(entities, isTyped)) return 'normalized';
  return someAttribute(entities, isUnambiguouslyConcise) ? 'concise' : 'keyValues';
}
