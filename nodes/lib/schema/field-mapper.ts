import { type Fields, getOwn } from '../json/objects';
import { addErrorPath } from './type-mismatch';

type FieldConverter = (value: unknown) => unknown;

/**
 * Compiles a function that builds a record by applying each field's converter; an error names the field.
 * Generated code avoids megamorphic property access. Field names appear in it only as JSON string literals.
 */
export function compileFieldMapper(
  fields: [name: string, step: FieldConverter][],
): (source: Fields) => Fields {
  const properties = fields.map(([name], index) => {
    const key = JSON.stringify(name);
    // In brackets, `__proto__` is an ordinary key.
    const [property, value] =
      name in Object.prototype ? [`[${key}]`, `getOwn(source, ${key})`] : [key, `source[${key}]`];
    return `${property}: (name = ${key}, converters[${index}](${value}))`;
  });
  const code = `'use strict'; return (source) => {
    let name;
    try { return { ${properties.join()} }; } catch (error) { throw addErrorPath(error, name); }
  };`;
  // oxlint-disable-next-line typescript/no-implied-eval
  const compile = new Function('converters', 'getOwn', 'addErrorPath', code);
  return compile(
    fields.map(([, convert]) => convert),
    getOwn,
    addErrorPath,
  ) as (source: Fields) => Fields;
}
