import { GatewayError, getErrorMessage } from '../../lib/errors';
import { type Fields, isRecord } from '../../lib/json/objects';
import { parseMessageJson } from '../../lib/json/parse';
import { validateGroupReferences, compileNamePattern } from './java-pattern';

/** One `original…` pattern with its `new…` name. */
export interface Renaming {
  pattern: RegExp;
  replacement: string | undefined;
}

export interface AttributeRule {
  name: Renaming;
  type: Renaming;
}

export interface EntityRule {
  id: Renaming;
  type: Renaming;
  attributes: AttributeRule[];
}

export interface ServiceRule {
  service: Renaming;
  paths: { path: Renaming; entities: EntityRule[] }[];
}

const ANY_NAME = /^(.*)$/s;
/** The new names in which `$1` works; the others are literal. */
const GROUP_AWARE_SUBJECTS = new Set(['Service', 'ServicePath', 'EntityId']);

/** Reads Cygnus' name mappings: its JSON text, in which lines that start with `#` are comments, or the object. */
export function parseNameMappings(source: unknown): ServiceRule[] {
  const document = typeof source === 'string' ? parseMappingText(source) : source;
  return new MappingReader(document, '')
    .allowKeys([], 'serviceMappings')
    .readList('serviceMappings', (service) => ({
      service: service.allowKeys(['Service'], 'servicePathMappings').readRenaming('Service'),
      paths: service.readList('servicePathMappings', (path) => ({
        path: path.allowKeys(['ServicePath'], 'entityMappings').readRenaming('ServicePath'),
        entities: path.readList('entityMappings', (entity) => ({
          id: entity.allowKeys(['EntityId', 'EntityType'], 'attributeMappings').readRenaming('EntityId'),
          type: entity.readRenaming('EntityType'),
          attributes: entity.readList('attributeMappings', (attribute) => ({
            name: attribute.allowKeys(['AttributeName', 'AttributeType']).readRenaming('AttributeName'),
            type: attribute.readRenaming('AttributeType'),
          })),
        })),
      })),
    }));
}

export function listPatterns(rules: ServiceRule[]): RegExp[] {
  const paths = rules.flatMap((rule) => rule.paths);
  const entities = paths.flatMap((rule) => rule.entities);
  return [
    ...rules.map(({ service }) => service),
    ...paths.map(({ path }) => path),
    ...entities.flatMap(({ id, type }) => [id, type]),
    ...entities.flatMap(({ attributes }) => attributes).flatMap(({ name, type }) => [name, type]),
  ].map(({ pattern }) => pattern);
}

function parseMappingText(text: string): unknown {
  const json = text.replace(/^[ \t]*#.*/gm, '').trim();
  return json === '' ? {} : parseMessageJson(json);
}

/** Reads one object of the document. `path` locates it in error messages. */
class MappingReader {
  readonly #fields: Fields;

  constructor(
    value: unknown,
    private readonly path: string,
  ) {
    if (!isRecord(value))
      throw new GatewayError('invalid_input', `${path.slice(0, -1) || 'The document'} must be an object.`);
    this.#fields = value;
  }

  /** Rejects unknown keys, because a misspelled `original…` key would match every name. */
  allowKeys(subjects: string[], ...lists: string[]): this {
    const allowedKeys = [...subjects.flatMap((subject) => [`original${subject}`, `new${subject}`]), ...lists];
    const unknownKey = Object.keys(this.#fields).find((name) => !allowedKeys.includes(name));
    if (unknownKey !== undefined)
      throw new GatewayError(
        'invalid_input',
        `${this.path}${unknownKey} is unknown; use ${allowedKeys.join(', ')}.`,
      );
    return this;
  }

  readList<T>(name: string, read: (reader: MappingReader) => T): T[] {
    const items = this.#fields[name] ?? [];
    if (!Array.isArray(items)) throw new GatewayError('invalid_input', `${this.path}${name} must be a list.`);
    return items.map((item, index) => read(new MappingReader(item, `${this.path}${name}[${index}].`)));
  }

  readRenaming(subject: string): Renaming {
    const original = this.#readString(`original${subject}`);
    const replacement = this.#readString(`new${subject}`);
    try {
      const pattern = original === undefined ? ANY_NAME : compileNamePattern(original);
      if (replacement !== undefined && GROUP_AWARE_SUBJECTS.has(subject))
        validateGroupReferences(replacement, pattern);
      return { pattern, replacement };
    } catch (error) {
      throw new GatewayError('invalid_input', `${this.path}original${subject}: ${getErrorMessage(error)}`);
    }
  }

  #readString(name: string): string | undefined {
    const value = this.#fields[name] ?? '';
    if (typeof value !== 'string')
      throw new GatewayError('invalid_input', `${this.path}${name} must be text.`);
    return value || undefined;
  }
}
