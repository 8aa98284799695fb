import { isRecord } from '../../lib/json/objects';
import { type Entity, isAttribute, type AttributeStyle } from '../../lib/ngsi/model';
import { expandTemplate } from './java-pattern';
import type { AttributeRule, Renaming, ServiceRule } from './rules';

interface AttributeChange {
  name: string;
  type: string | undefined;
}

/** An entity's id, type, service and service path after mapping. */
export interface MappedNames extends Pick<Entity, 'id' | 'type'> {
  service: string;
  servicePath: string;
  /** By original name; only attributes that a rule matched. */
  attributes: Map<string, AttributeChange> | undefined;
}

/** The first match at each level applies, without backtracking. */
export function mapNames(
  rules: ServiceRule[],
  service: string,
  servicePath: string,
  entity: Entity,
  style: AttributeStyle,
): MappedNames {
  const names: MappedNames = {
    service,
    servicePath,
    id: entity.id,
    type: entity.type,
    attributes: undefined,
  };
  const serviceRule = rules.find((rule) => rule.service.pattern.test(service));
  if (!serviceRule) return names;
  names.service = applyRenaming(serviceRule.service, service);

  const types = entity.type?.length ? [entity.type].flat() : [''];
  const matchesType = ({ type }: { type: Renaming }): boolean =>
    types.some((candidate) => type.pattern.test(candidate));
  const pathRule = serviceRule.paths.find(
    ({ path, entities }) => path.pattern.test(servicePath) && entities.some(matchesType),
  );
  if (!pathRule) return names;
  names.servicePath = applyRenaming(pathRule.path, servicePath);

  const id = entity.id ?? '';
  const rule = pathRule.entities.find((candidate) => matchesType(candidate) && candidate.id.pattern.test(id));
  if (!rule) return names;
  if (rule.id.replacement !== undefined) names.id = applyRenaming(rule.id, id);
  const { pattern, replacement } = rule.type;
  if (replacement !== undefined)
    names.type = Array.isArray(entity.type)
      ? types.map((candidate) => (pattern.test(candidate) ? replacement : candidate))
      : replacement;
  if (rule.attributes.length > 0) names.attributes = mapAttributes(rule.attributes, entity, style);
  return names;
}

function applyRenaming({ pattern, replacement }: Renaming, name: string): string {
  const match = replacement === undefined ? null : pattern.exec(name);
  return match && replacement ? expandTemplate(replacement, match) : name;
}

function mapAttributes(
  rules: AttributeRule[],
  { properties }: Entity,
  style: AttributeStyle,
): Map<string, AttributeChange> {
  const changes = new Map<string, AttributeChange>();
  const attributeNames = Object.keys(properties).filter(isAttribute);
  for (const name of attributeNames) {
    const type = getAttributeType(properties[name], style);
    const rule = rules.find(
      (candidate) => candidate.name.pattern.test(name) && candidate.type.pattern.test(type),
    );
    if (rule) changes.set(name, { name: rule.name.replacement ?? name, type: rule.type.replacement });
  }
  const mappedNames = attributeNames.map((name) => changes.get(name)?.name ?? name);
  if (new Set(mappedNames.filter(isAttribute)).size < attributeNames.length)
    revertCollisions(changes, new Set(attributeNames));
  return changes;
}

/** Reverts a rename to a name that is in use, so that no value is overwritten. */
function revertCollisions(changes: Map<string, AttributeChange>, usedNames: Set<string>): void {
  for (const [name, change] of changes) {
    if (usedNames.has(change.name) || !isAttribute(change.name)) change.name = name;
    usedNames.add(change.name);
  }
}

const DEFAULT_TYPES: Record<string, string> = { string: 'Text', number: 'Number', boolean: 'Boolean' };

/** A bare value has the type that Orion gives it by default. */
function getAttributeType(attribute: unknown, style: AttributeStyle): string {
  const first: unknown = Array.isArray(attribute) ? attribute[0] : attribute;
  if (style === 'normalized' && isRecord(first) && typeof first.type === 'string') return first.type;
  return attribute === null ? 'None' : (DEFAULT_TYPES[typeof attribute] ?? 'StructuredValue');
}
