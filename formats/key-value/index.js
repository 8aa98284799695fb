'use strict';

/** @type {import('@datagate/node-red-datagate').FormatPlugin['create']} */
exports.create = (settings) => {
  const separator = settings.separator ?? '=';
  if (!/^[=:]$/.test(separator)) throw new Error('The separator must be "=" or ":".');
  const pair = new RegExp(`(?<!\\S)([\\w.-]+)${separator}("(?:[^"\\\\]|\\\\.)*"|\\S*)`, 'g');

  return {
    parse(event) {
      // A comment holds no record, and is no failure either.
      if (event.text.startsWith('#')) return null;
      const pairs = Array.from(event.text.matchAll(pair), ([, key, value]) => [key, unquote(value)]);
      if (pairs.length === 0) throw new Error(`The line has no key${separator}value pair.`);
      return Object.fromEntries(pairs);
    },
  };
};

/** Values stay text: the view converts each to its column's type. */
function unquote(value) {
  return value.startsWith('"') ? JSON.parse(value) : value || null;
}
