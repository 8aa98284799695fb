import { GatewayError } from '../../lib/errors';
import { type Fields, isRecord } from '../../lib/json/objects';
import { toText } from '../request/placeholders';
import { HoconObject, toData } from './hocon';
import { applyDefaults } from './substitutions';

type Entry = [string, unknown];

const TRUE_VALUES = ['true', 'yes', 'on'];
const FALSE_VALUES = ['false', 'no', 'off'];

/** Reads an object's options by dotted name, however they are nested. Reading an option removes it. */
export class JobOptions {
  #entries: Entry[];

  constructor(
    block: unknown,
    private readonly notes: Set<string>,
  ) {
    this.#entries = block instanceof HoconObject ? block.entries : [];
  }

  /** `name` must be in lower case. Null counts as unset, as in HOCON. */
  take(name: string): unknown {
    const found: Entry[] = [];
    const extractMatches = (entries: Entry[]): Entry[] =>
      entries.flatMap(([rawKey, value]): Entry[] => {
        const key = rawKey.toLowerCase();
        if (key === name) found.push(['', value]);
        else if (key.startsWith(`${name}.`))
          found.push(['', new HoconObject([[rawKey.slice(name.length + 1), value]])]);
        else if (!name.startsWith(`${key}.`)) return [[rawKey, value]];
        else if (value instanceof HoconObject)
          return extractMatches(value.entries.map(([inner, child]) => [`${rawKey}.${inner}`, child]));
        else if (value !== null) throw createObjectExpectedError(rawKey);
        else {
          found.length = 0;
          return [[rawKey, value]];
        }
        return [];
      });
    this.#entries = extractMatches(this.#entries);
    return applyDefaults((toData(new HoconObject(found)) as Fields)[''] ?? undefined, this.notes);
  }

  /** Whether the object `name` is set, even if it is empty. Call it before taking options from that object. */
  has(name: string): boolean {
    const last = this.#entries.findLast(([key]) => `${key.toLowerCase()}.`.startsWith(`${name}.`));
    return last !== undefined && last[1] !== null;
  }

  takeText(name: string): string | undefined {
    return toText(this.take(name)) || undefined;
  }

  takeChoice(name: string, choices: string[]): string | undefined {
    const text = this.takeText(name);
    if (text !== undefined && !choices.includes(text.toLowerCase()))
      throw new GatewayError(
        'invalid_input',
        `The job's ${name} must be ${choices.join(' or ')}, not ${text}.`,
      );
    return text?.toLowerCase();
  }

  takeBoolean(name: string): boolean | undefined {
    const text = this.takeText(name)?.toLowerCase();
    if (text !== undefined && ![...TRUE_VALUES, ...FALSE_VALUES].includes(text))
      throw new GatewayError('invalid_input', `The job's ${name} must be true or false, not ${text}.`);
    return text === undefined ? undefined : TRUE_VALUES.includes(text);
  }

  takeInteger(name: string): number | undefined {
    const text = this.takeText(name);
    if (text !== undefined && !/^\d+$/.test(text))
      throw new GatewayError(
        'invalid_input',
        `The job's ${name} must be a non-negative integer, not ${text}.`,
      );
    return text === undefined ? undefined : Number(text);
  }

  takeSeconds(name: string): number | undefined {
    return (this.takeInteger(name) ?? 0) / 1000 || undefined;
  }

  takeDictionary(name: string): Record<string, string> | undefined {
    const value = this.take(name);
    if (value === undefined) return undefined;
    if (!isRecord(value)) throw createObjectExpectedError(name);
    const entries = Object.entries(value).filter(([, child]) => child !== null);
    return Object.fromEntries(entries.map(([key, child]) => [key, toText(child)]));
  }

  get remainingNames(): string[] {
    return this.#entries.filter(([, value]) => value !== null).map(([key]) => key);
  }
}

function createObjectExpectedError(name: string): Error {
  return new GatewayError(
    'invalid_input',
    `The job's ${name} must be a block of names and values, written out in its place.`,
  );
}
