import { TimeSlicer } from '../../lib/async/time-slicer';
import { GatewayError } from '../../lib/errors';
import { type Fields, getOwn, isRecord, setOwn } from '../../lib/json/objects';
import { assertObjectCount } from '../../lib/json/parse';
import { lazy } from '../../lib/lazy';
import { MAX_DEPTH } from '../../lib/limits';
import type { Type } from '../../lib/schema/types';
import type { Settings } from '../options';
import { parsePath } from '../path/parse';
import { createDocumentReader, type PageParser } from './records';

const loadSax = lazy(() => require('sax') as typeof import('sax'));

const SLICE_LENGTH = 32 * 1024;
const TEXT_KEY = '#text';
const ERROR_ELEMENT = /(?:^|:)(?:errors?|fault|exception)$/i;

/** An element that a row path treats as a list. An undefined `parent` matches any. */
interface ListElement {
  name: string;
  parent: string | undefined;
}

interface OpenElement {
  name: string;
  properties: Fields;
  text: string;
}

export function createXmlParser(settings: Settings): PageParser {
  const { contentField, jsonField = {} } = settings;
  const paths = contentField === undefined ? Object.values(jsonField) : [`${contentField}[*]`];
  const lists = paths.flatMap(findListElements);
  const readDocument = createDocumentReader(settings);
  return async (text) => readDocument(await parseXml(text, lists));
}

/** XML cannot distinguish a list of one element from a single value, but the path can. */
function findListElements(path: string): ListElement[] {
  const lists: ListElement[] = [];
  let name: string | undefined;
  let parent: string | undefined;
  for (const step of parsePath(path)) {
    if (step.kind === 'key') {
      parent = name;
      name = step.key;
    } else if (step.kind === 'descend') name = undefined;
    else if (name !== undefined) lists.push({ name, parent });
  }
  return lists;
}

/**
 * Converts a document to objects: attributes as `@name`, repeated elements as arrays, and text beside either as
 * `#text`. sax reads no DTD, so an entity that one declares is an error and is never fetched or expanded.
 */
async function parseXml(text: string, lists: ListElement[]): Promise<Fields> {
  const document: Fields = {};
  const stack: OpenElement[] = [];
  let elementCount = 0;
  const parser = loadSax().parser(true, { maxBufferLength: text.length });
  const fail = (reason: string): never => {
    throw new GatewayError(
      'invalid_input',
      `the response is not valid XML at line ${parser.line + 1}: ${reason}`,
    );
  };
  const appendText = (part: string): void => {
    const element = stack.at(-1);
    if (element) element.text += part;
  };
  parser.onerror = ({ message }) => fail(message.replace(/\n.*/s, ''));
  parser.ontext = parser.oncdata = appendText;
  parser.onopentag = ({ name, attributes }) => {
    assertObjectCount(++elementCount);
    if (stack.length >= MAX_DEPTH) fail(`it is nested more than ${MAX_DEPTH} levels deep`);
    const properties: Fields = {};
    for (const [key, value] of Object.entries(attributes)) properties[`@${key}`] = value;
    stack.push({ name, properties, text: '' });
  };
  parser.onclosetag = () => {
    const element = stack.pop()!;
    const { name } = element;
    const parent = stack.at(-1);
    const value = toElementValue(element, lists);
    if (!parent) return setOwn(document, name, value);
    const previous = getOwn(parent.properties, name);
    if (Array.isArray(previous)) previous.push(value);
    else if (previous !== undefined) setOwn(parent.properties, name, [previous, value]);
    else {
      const isList = lists.some((list) => list.name === name && (list.parent ?? parent.name) === parent.name);
      setOwn(parent.properties, name, isList ? [value] : value);
    }
  };
  const timeSlicer = new TimeSlicer();
  for (let offset = 0; offset < text.length; offset += SLICE_LENGTH) {
    parser.write(text.slice(offset, offset + SLICE_LENGTH));
    if (timeSlicer.shouldYield(SLICE_LENGTH)) await timeSlicer.yieldToEventLoop();
  }
  parser.close();
  return document;
}

function toElementValue({ name, properties, text }: OpenElement, lists: ListElement[]): unknown {
  for (const list of lists)
    if (list.parent === name && !Object.hasOwn(properties, list.name) && mayBeEmptyPage(properties))
      setOwn(properties, list.name, []);
  const keys = Object.keys(properties);
  if (keys.length === 0) return text || null;
  if (/\S/.test(text)) properties[TEXT_KEY] = text;
  return properties;
}

/** An error element, or records under another name, show that the path is wrong and not that the list is empty. */
function mayBeEmptyPage(properties: Fields): boolean {
  return Object.entries(properties).every(
    ([name, value]) =>
      !(ERROR_ELEMENT.test(name) && value !== null) &&
      !(Array.isArray(value) && value.some(hasChildElements)),
  );
}

function hasChildElements(value: unknown): boolean {
  return isRecord(value) && Object.keys(value).some((key) => key !== TEXT_KEY && !key.startsWith('@'));
}

/** Returns a function that rewrites an element as input for the converter of `type`. */
export function createXmlAdapter(type: Type): (value: unknown) => unknown {
  if (type.kind === 'json' || type.kind === 'map' || type.kind === 'union') return (value) => value;
  if (type.kind === 'array') {
    const adaptItem = createXmlAdapter(type.items);
    return (value) => (value === null || value === undefined ? null : [value].flat().map(adaptItem));
  }
  if (type.kind === 'record') {
    const adapters = type.fields.map((field) => [field.name, createXmlAdapter(field.type)] as const);
    return (value) => {
      // An element without attributes is only its text.
      const element =
        typeof value === 'string' && adapters.some(([name]) => name === TEXT_KEY)
          ? { [TEXT_KEY]: value }
          : value;
      if (!isRecord(element)) return element;
      return Object.fromEntries(adapters.map(([name, adapt]) => [name, adapt(getOwn(element, name))]));
    };
  }
  return (value) => {
    const text = isRecord(value) && !hasChildElements(value) ? value[TEXT_KEY] : value;
    return typeof text === 'string' && type.kind !== 'string' ? text.trim() || null : text;
  };
}
