import { type Fields, isRecord } from '../json/objects';
import { isWrapped } from './attribute-style';
import { getLinkedValue, isBlankTime, unwrapLiteral } from './linked-data';
import type { Notification } from './model';

/** Returns the unwrapped value of an entity's attribute, which is the same in every dialect and format. */
export function getAttributeValue(
  { dialect, style }: Pick<Notification, 'dialect' | 'style'>,
  attribute: unknown,
): unknown {
  if (dialect === 'ld') return getLinkedValue(attribute, style);
  if (style !== 'normalized' || !isWrapped(attribute)) return attribute;
  const { type, value } = attribute as Fields;
  // Orion-LD keeps NGSI-LD literals in its NGSIv2 formats.
  if (type === 'Property' && isRecord(value)) return unwrapLiteral(value);
  return isBlankTime(type, value) ? null : value;
}
