/**
 * JEXL expressions. jsep parses them, and the tree can only reach a row's own data and the functions that are
 * listed: no property of a host object is ever read, and nothing found in data is ever called.
 */
import type jsep from 'jsep';
import { getOwn, isRecord } from '../../../lib/json/objects';
import { lazy } from '../../../lib/lazy';
import { Decimal } from '../decimal';
import { BINARY, FUNCTIONS, isTrue, UNARY } from './operators';
import { getCell, type Row, toText } from './row';

export type Expression = (row: Row) => unknown;

const MAX_LENGTH = 4000;

const loadParser = lazy(() => {
  // jsep's operator table is global, and another package in the process may use the same module instance.
  const path = require.resolve('jsep');
  const shared = require.cache[path];
  delete require.cache[path];
  const parse = require(path) as typeof jsep;
  require.cache[path] = shared;
  for (const [name, [precedence]] of BINARY) parse.addBinaryOp(name, precedence);
  for (const [name, precedence] of Object.entries({ '??': 1, or: 1, and: 2 }))
    parse.addBinaryOp(name, precedence);
  for (const name of UNARY.keys()) parse.addUnaryOp(name);
  return parse;
});

export function compileExpression(source: string): Expression {
  if (source.length > MAX_LENGTH) throw new Error('An expression has at most 4,000 characters.');
  const normalized = source.replace(
    /'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b(?:math|string):(?=\w+\()/g,
    (found) =>
      // Function namespaces are ignored. In a string literal, `\d` keeps its backslash for a regular expression.
      found.endsWith(':')
        ? ''
        : found.replace(/\\(.)/g, (escape, next: string) =>
            /['"\\nrt]/.test(next) ? escape : `\\${escape}`,
          ),
  );
  return compile(loadParser()(normalized));
}

function compile(tree: jsep.Expression | null): Expression {
  const node = tree as jsep.CoreExpression | null;
  switch (node?.type) {
    case 'Literal': {
      const value = typeof node.value === 'number' ? Decimal.from(node.raw).toExact() : node.value;
      return () => value;
    }
    case 'Identifier':
      return (row) => getCell(row, node.name);
    case 'ThisExpression':
      return (row) => Object.fromEntries(row);
    case 'ArrayExpression':
      return compileCall((...items) => items, node.elements);
    case 'UnaryExpression':
      return compileCall(lookUp(UNARY, node.operator), [node.argument]);
    case 'BinaryExpression':
      return compileBinary(node);
    case 'ConditionalExpression': {
      const [test, consequent, alternate] = [
        compile(node.test),
        compile(node.consequent),
        compile(node.alternate),
      ];
      return (row) => (isTrue(test(row)) ? consequent(row) : alternate(row));
    }
    case 'MemberExpression':
      return compileCall(getMember, [node.object, getMemberKey(node)]);
    case 'CallExpression': {
      const callee = node.callee as jsep.CoreExpression;
      if (callee.type === 'Identifier') return compileCall(lookUp(FUNCTIONS, callee.name), node.arguments);
      if (callee.type !== 'MemberExpression' || callee.computed)
        throw new Error('Only a function can be called, by its name.');
      return compileCall(lookUp(FUNCTIONS, (callee.property as jsep.Identifier).name), [
        callee.object,
        ...node.arguments,
      ]);
    }
    default:
      throw new Error('Write exactly one expression between the braces.');
  }
}

function compileBinary({ operator, left, right }: jsep.BinaryExpression): Expression {
  const [evaluateLeft, evaluateRight] = [compile(left), compile(right)];
  if (operator === '&&' || operator === 'and')
    return (row) => isTrue(evaluateLeft(row)) && isTrue(evaluateRight(row));
  if (operator === '||' || operator === 'or')
    return (row) => isTrue(evaluateLeft(row)) || isTrue(evaluateRight(row));
  if (operator === '??') return (row) => evaluateLeft(row) ?? evaluateRight(row);
  const [, operate] = lookUp(BINARY, operator);
  return (row) => operate(evaluateLeft(row), evaluateRight(row));
}

function compileCall(
  operate: (...values: unknown[]) => unknown,
  operands: (jsep.Expression | null)[],
): Expression {
  const compiled = operands.map(compile);
  return (row) => operate(...compiled.map((operand) => operand(row)));
}

function getMemberKey({ computed, property }: jsep.MemberExpression): jsep.Expression {
  return computed ? property : { type: 'Literal', value: property.name };
}

function getMember(value: unknown, key: unknown): unknown {
  if (key === 'length' && (typeof value === 'string' || Array.isArray(value))) return value.length;
  if (key === 'isEmpty' && !isRecord(value)) return lookUp(FUNCTIONS, key)(value);
  if (Array.isArray(value)) return value[Number(toText(key))] ?? null;
  return isRecord(value) ? (getOwn(value, toText(key) ?? '') ?? null) : null;
}

function lookUp<T>(table: Map<string, T>, name: string): T {
  const found = table.get(name);
  if (!found) throw new Error(`Expressions have no "${name}"; they have ${[...table.keys()].join(' ')}.`);
  return found;
}
