import type { Fields } from '../json/objects';

export type Dialect = 'v1' | 'v2' | 'ld';

export type AttributeStyle = 'normalized' | 'concise' | 'keyValues';

export type Format = AttributeStyle | 'legacy' | 'values' | 'simplifiedNormalized' | 'simplifiedKeyValues';

export interface Entity {
  /** Null in the `values` format. */
  id: string | null;
  /** NGSI-LD allows several. */
  type: string | string[] | null;
  /** The attributes by name, and possibly reserved keys: see `isAttribute`. */
  properties: Fields;
  /** Exactly as notified. */
  original: unknown;
}

/** A notification in any dialect, normalized. */
export interface Notification {
  dialect: Dialect;
  format: Format;
  style: AttributeStyle;
  subscriptionId: string | null;
  entities: Entity[];
}

export function isAttribute(name: string): boolean {
  return name !== 'id' && name !== 'type' && name !== '@context' && name !== '@id' && name !== '@type';
}
