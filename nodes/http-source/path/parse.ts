import { ExactNumber } from '../../lib/json/exact-number';
import { Scanner } from '../scanner';
import { COMPARISONS, getSize } from './comparisons';
import { ALL, isFork, type OperandResolver, type Path, type Predicate, type Step } from './steps';

/** Parses JSONPath in the Jayway dialect, which SeaTunnel uses. The leading `$.` is optional. */
export function parsePath(text: string): Path {
  const path = text.trim();
  return new PathParser(
    /^\$(?:[.[]|$)/.test(path) ? path : `$${/^[.[]/.test(path) ? '' : '.'}${path}`,
  ).parse();
}

type Operand = (resolve: OperandResolver) => unknown;

const QUOTED = /\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")/y;
const NAME = /[^.[\]()]+/y;
const NAME_IN_FILTER = /[^.[\]()\s<>=!&|,]+/y;
const OPERATOR = /\s*([=!]==?|=~|[<>]=?|[a-z]+)/iy;
const LENGTH_CALL = /\.(?:length|size)\(\)/y;

class PathParser extends Scanner {
  protected formatLocation(): string {
    return `JSONPath ${this.text}, at character ${this.offset + 1}`;
  }

  parse(): Path {
    this.offset = 1;
    const path = this.#parseSteps(NAME);
    if (this.isAtEnd) return path;
    throw this.createSyntaxError(
      this.accept(/\(/y) ? 'functions are not supported here' : 'expected "." or "["',
    );
  }

  #parseSteps(name: RegExp): Step[] {
    const steps: Step[] = [];
    for (;;) {
      if (this.accept(/\.(?=\.)/y)) steps.push({ kind: 'descend', text: '..' });
      if (this.accept(/\.\*|\.?\[\s*\*\s*\]/y)) steps.push(ALL);
      else if (this.accept(/\.?\[/y)) steps.push(this.#parseBracket(steps.at(-1)?.kind === 'descend'));
      else if (this.accept(/\.(?!(?:length|size)\(\)\s*[<>=!])/y))
        steps.push({ kind: 'key', key: this.expect(name, 'a name')[0] });
      else return steps;
    }
  }

  #parseBracket(followsDescend: boolean): Step {
    const step = this.#parseSelector(this.offset, followsDescend);
    this.expect(/\s*\]/y, '"]"');
    return step;
  }

  #parseSelector(start: number, followsDescend: boolean): Step {
    const text = (): string => this.text.slice(start, this.offset);
    if (this.accept(/\s*\?/y))
      return { kind: 'filter', predicate: this.#parseDisjunction(), followsDescend, text: text() };
    const slice = this.accept(/\s*(-?\d+)?\s*:(?:\s*(-?\d+))?(?:\s*:\s*(\d*))?/y);
    if (slice) {
      const [from, to, stride = 1] = slice.slice(1).map((bound) => (bound ? Number(bound) : undefined));
      if (stride !== 1) throw this.createSyntaxError('a slice takes no step');
      return { kind: 'slice', from, to, text: text() };
    }
    const numbers = this.accept(/\s*-?\d+(?:\s*,\s*-?\d+)*/y);
    if (numbers) {
      const indexes = numbers[0].split(',').map(Number);
      const [index = 0] = indexes;
      return indexes.length === 1 ? { kind: 'index', index } : { kind: 'indexes', indexes, text: text() };
    }
    const keys = this.#parseList(() =>
      unquote(this.expect(QUOTED, 'a quoted name, an index, * or a filter')),
    );
    const [key = ''] = keys;
    return keys.length === 1 ? { kind: 'key', key } : { kind: 'pick', keys };
  }

  #parseList<T>(parseItem: () => T, separator = /\s*,/y): T[] {
    const items = [parseItem()];
    while (this.accept(separator)) items.push(parseItem());
    return items;
  }

  #parseDisjunction(): Predicate {
    const alternatives = this.#parseList(
      () => this.#parseList(() => this.parseNested(() => this.#parseCondition()), /\s*&&/y),
      /\s*\|\|/y,
    );
    return (resolve) =>
      alternatives.some((predicates) => predicates.every((predicate) => predicate(resolve)));
  }

  #parseCondition(): Predicate {
    if (this.accept(/\s*!/y)) {
      const predicate = this.parseNested(() => this.#parseCondition());
      return (resolve) => !predicate(resolve);
    }
    if (this.accept(/\s*\(/y)) {
      const predicate = this.#parseDisjunction();
      this.expect(/\s*\)/y, '")"');
      return predicate;
    }
    const left = this.#parseOperand();
    const operator = this.accept(OPERATOR)?.[1];
    if (operator === undefined) return (resolve) => left(resolve) !== undefined;
    const compare = COMPARISONS.get(operator.toLowerCase());
    if (!compare) throw this.createSyntaxError(`"${operator}" is not an operator`);
    const right = this.#parseOperand();
    return (resolve) => compare(left(resolve) ?? null, right(resolve) ?? null);
  }

  #parseOperand(): Operand {
    const anchor = this.accept(/\s*([@$])/y)?.[1];
    if (anchor === undefined) {
      const value = this.#parseLiteral();
      return () => value;
    }
    const path = this.#parseSteps(NAME_IN_FILTER);
    const [isMultiValued, hasLengthCall] = [path.some(isFork), this.accept(LENGTH_CALL)];
    return (resolve) => {
      const matches = resolve(anchor as '@' | '$', path);
      const value = isMultiValued && matches.length > 0 ? matches : matches[0];
      return hasLengthCall ? getSize(value) : value;
    };
  }

  #parseLiteral(): unknown {
    const quoted = this.accept(QUOTED);
    if (quoted) return unquote(quoted);
    const pattern = this.accept(/\s*\/((?:[^/\\]|\\.)+)\/([imsu]*)/y);
    if (pattern) return this.#toFullMatchRegExp(pattern);
    if (this.accept(/\s*\[\s*\]/y)) return [];
    if (this.accept(/\s*\[/y)) {
      const items = this.parseNested(() => this.#parseList(() => this.#parseLiteral()));
      this.expect(/\s*\]/y, '"]"');
      return items;
    }
    const [, keyword, digits = ''] = this.expect(
      /\s*(?:(true|false|null)|(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?))/y,
      'a value',
    );
    return keyword ? JSON.parse(keyword) : new ExactNumber(digits);
  }

  #toFullMatchRegExp([, source, flags]: RegExpExecArray): RegExp {
    try {
      return new RegExp(`^(?:${source})$`, flags);
    } catch {
      throw this.createSyntaxError(`/${source}/ is not a regular expression`);
    }
  }
}

/** Decodes JSON's escapes. Any other escaped character is literal. */
function unquote([, single, double]: RegExpExecArray): string {
  return (single ?? double ?? '').replace(/\\(u[\da-fA-F]{4}|.)/g, (escape, code: string) =>
    /^(?:u.{4}|[bfnrt])$/.test(code) ? (JSON.parse(`"${escape}"`) as string) : code,
  );
}
