import { GatewayError, getErrorMessage } from '../../lib/errors';
import { compileJavaRegex } from '../../lib/regex';

/** Compiles a Java regular expression that must match an entire name. An error quotes `pattern`. */
export function compileNamePattern(pattern: string, flags = ''): RegExp {
  try {
    return compileJavaRegex(pattern, flags);
  } catch (error) {
    throw new GatewayError('invalid_input', `"${pattern}": ${getErrorMessage(error)}`);
  }
}

/**
 * Whether a match can take superlinear time: the pattern has several quantifiers, a quantified group or a
 * backreference.
 */
export function canBacktrack({ source }: RegExp): boolean {
  const simplified = source.replace(/\\[^1-9k]/g, 'x').replace(/\[[^\]]*\]/g, 'x');
  return /\\|\)[*+{]/.test(simplified) || simplified.split(/[*+{]/).length > 2;
}

const REFERENCE = /\\(.)|\$(\d)|\$\{(\w+)\}/gs;

/** Fills in `$1` and `${name}`, as Java's replacement text does. */
export function expandTemplate(template: string, match: RegExpExecArray): string {
  return template.replace(
    REFERENCE,
    (_all, literal?: string, number?: string, name?: string) =>
      literal ?? (number === undefined ? match.groups?.[name ?? ''] : match[Number(number)]) ?? '',
  );
}

/** Throws if `template` refers to a group that `pattern` lacks. */
export function validateGroupReferences(template: string, pattern: RegExp): void {
  // The translator returns a subclass of RegExp if it has to hide groups that it added.
  const Regex = pattern.constructor as new (source: string, flags: string, options: unknown) => RegExp;
  const groups = new Regex(`|${pattern.source}`, pattern.flags, Reflect.get(pattern, 'rawOptions')).exec('')!;
  for (const [reference, , number, name] of template.matchAll(REFERENCE)) {
    if (Number(number) >= groups.length || (name !== undefined && !(name in (groups.groups ?? {}))))
      throw new GatewayError(
        'invalid_input',
        `"${template}" uses ${reference}, but its pattern has no such group.`,
      );
  }
}
