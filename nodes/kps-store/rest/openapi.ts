import type { Type } from '../../lib/schema/types';
import { MAX_BATCH_ROWS, MAX_FILTER_LENGTH, MAX_IN_VALUES, MAX_PAGE_ROWS } from '../limits';
import { listOperators, type Operator } from '../query/conditions';
import type { RowType } from '../store/row-type';
import { isOrdered } from '../store/sort-key';
import type { Store } from '../store/store';
import { type OptionParameter, RESERVED_PARAMETERS } from './list-parameters';
import { JSON_LINES } from './lists';

type Schema = Record<string, unknown>;

const STRING = { type: 'string' };
const STRINGS = { type: 'array', items: STRING };
const PAGE_SIZE = { type: 'integer', minimum: 1, maximum: MAX_PAGE_ROWS };
const ETAG = createHeader('ETag', 'The version of the object.');
const NEXT_CURSOR = createHeader('X-Next-Cursor', 'Present if more objects follow; pass it as `cursor`.');
const CONTENT_RANGE = createHeader(
  'Content-Range',
  'Such as `items 0-99/250`, with `*` for what is not known. Not with `cursor`.',
);
const LOCATION = createHeader('Location', 'Where the object is. Like `ETag`, not for a batch.');
const CURSOR = createParameter('query', 'cursor', STRING, 'The `X-Next-Cursor` of the page before.');
const IF_MATCH = createParameter(
  'header',
  'If-Match',
  STRING,
  'Write only if the object still has this ETag.',
);
const IF_NONE_MATCH = createParameter(
  'header',
  'If-None-Match',
  STRING,
  'An ETag that the object must not have; `*` for any.',
);
const NOT_FOUND = { 404: createErrorResponse('There is no such object.') };
const CONFLICT = {
  409: createErrorResponse(
    'A key or secondary key exists already, or the stored object has a greater version.',
  ),
};
const CURSOR_REQUIRED = {
  409: createErrorResponse('Without `cursor`, the request cannot be tied to one iteration.'),
};
const PRECONDITION_FAILED = { 412: createErrorResponse('`If-Match` or `If-None-Match` does not hold.') };
const ERROR = createObjectSchema(
  { error: createObjectSchema({ code: STRING, message: STRING }, ['code', 'message']) },
  ['error'],
);

const OPERATOR_DESCRIPTIONS: Record<Operator, string> = {
  eq: 'Must be equal.',
  ne: 'Must be different or absent.',
  gt: 'Must be greater.',
  gte: 'Must be greater or equal.',
  lt: 'Must be less.',
  lte: 'Must be less or equal.',
  prefix: 'Must start with this text.',
  in: 'Must equal one of the values.',
};
const LIST_OPTIONS: Record<OptionParameter, [Schema, string]> = {
  sort: [STRING, 'Property names, comma separated. A leading `-` sorts in descending order.'],
  fields: [STRING, 'The properties to return, comma separated.'],
  format: [{ enum: ['json', 'csv'] }, 'Without `limit`, `cursor` or `Range`, `csv` returns every match.'],
  escapeFormulas: [
    { type: 'boolean' },
    'If false, CSV cells that a spreadsheet would run get no leading apostrophe.',
  ],
};

/** Creates an OpenAPI 3.1 document. Its server URL is relative, so it is valid behind any prefix or proxy. */
export function createOpenApiDocument(stores: Store[]): object {
  const schemas = stores.flatMap((store) => Object.entries(createSchemas(store)));
  const paths = stores.flatMap((store) =>
    store.table.aliases.flatMap((alias) => Object.entries(createPaths(store, alias))),
  );
  const schemaPathItem = {
    get: createOperation('kps.schema', 'Lists the Types, Stores and Aliases', {
      200: createResponse('The schema.', { type: 'object' }),
    }),
  };
  return {
    openapi: '3.1.0',
    info: { title: 'Key Property Store', version: '1' },
    // Paths are appended as text, so the URL must not end in a slash, as `.` would.
    servers: [{ url: '../kps' }],
    security: [{}, { bearer: [] }, { token: [] }, { basic: [] }],
    paths: { '/': schemaPathItem, ...Object.fromEntries(paths) },
    components: {
      schemas: { ...Object.fromEntries(schemas), 'kps.Error': ERROR },
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer' },
        token: { type: 'apiKey', in: 'header', name: 'X-Auth-Token' },
        basic: { type: 'http', scheme: 'basic' },
      },
    },
  };
}

function createSchemas({ table, type }: Store): Record<string, Schema> {
  const { key, readKey } = table.definition;
  const required = [...new Set([key, ...readKey])];
  const mapProperties = (toSchema: (type: Type, name: string) => Schema): Schema =>
    Object.fromEntries(type.fields.map((field) => [field.name, toSchema(field.type, field.name)]));
  const changes = mapProperties((propertyType, name) =>
    required.includes(name) ? toJsonSchema(propertyType) : toNullableSchema(propertyType),
  );
  return {
    [`${table.aliases[0]}`]: {
      ...createObjectSchema(mapProperties(toJsonSchema), required),
      description: table.description,
    },
    [`${table.aliases[0]}.Fields`]: {
      ...createObjectSchema(mapProperties(toJsonSchema), []),
      description: 'An object, or the properties that `fields` selects.',
    },
    [`${table.aliases[0]}.New`]: {
      ...createObjectSchema(
        changes,
        readKey.filter((part) => part !== key),
      ),
      description: 'A key that is left out is generated.',
    },
    [`${table.aliases[0]}.Change`]: {
      ...createObjectSchema(changes, []),
      description: 'Null removes a property.',
    },
  };
}

function createPaths({ table, type }: Store, alias: string): Schema {
  const { key, readKey } = table.definition;
  const row = createReference(`${table.aliases[0]}`);
  const newObject = createReference(`${table.aliases[0]}.New`);
  const change = createReference(`${table.aliases[0]}.Change`);
  const rows = { type: 'array', items: row };
  const createBatchSchema = (items: Schema): Schema => ({ type: 'array', items, maxItems: MAX_BATCH_ROWS });
  const createStoreOperation = (
    id: string,
    summary: string,
    responses: Schema,
    extraFields?: Schema,
  ): Schema => ({
    ...createOperation(`${alias}.${id}`, summary, responses),
    tags: [table.name],
    ...extraFields,
  });
  const createPathParameter = (name: string): Schema =>
    createParameter('path', name, toJsonSchema(type.getPropertyType(name)));
  const pageResponses = {
    200: {
      description: 'Objects in key order.',
      headers: NEXT_CURSOR,
      content: createJsonOrLinesContent(rows),
    },
  };
  const listResponses = {
    200: {
      description: 'The matching objects.',
      headers: { ...NEXT_CURSOR, ...CONTENT_RANGE },
      content: {
        ...createJsonOrLinesContent({ type: 'array', items: createReference(`${table.aliases[0]}.Fields`) }),
        'text/csv': { schema: STRING },
      },
    },
  };
  const readResponses = {
    200: createResponse('The object.', row, ETAG),
    304: createResponse('It has the ETag in `If-None-Match`.', undefined, ETAG),
    ...NOT_FOUND,
  };
  const conditions = { parameters: [IF_MATCH, IF_NONE_MATCH] };
  const createIteratorPath = (step: string, summary: string): Schema => ({
    [`/iterator/${step}/${alias}/{batchSize}`]: {
      get: createStoreOperation(
        step,
        summary,
        { ...pageResponses, ...(step === 'next' && CURSOR_REQUIRED) },
        {
          parameters: [createParameter('path', 'batchSize', PAGE_SIZE), CURSOR],
        },
      ),
    },
  });
  const byReadKey = {
    [`/${alias}/by/${readKey.map((part) => `{${part}}`).join('/')}`]: {
      get: createStoreOperation('getByReadKey', 'Reads an object by its secondary key', readResponses, {
        parameters: [...readKey.map(createPathParameter), IF_NONE_MATCH],
      }),
    },
  };
  const listParameters = [
    createParameter(
      'query',
      'filter',
      { ...STRING, maxLength: MAX_FILTER_LENGTH },
      'Text that any property contains.',
    ),
    createParameter('query', 'limit', PAGE_SIZE),
    CURSOR,
    createParameter('header', 'Range', STRING, 'Such as `items=0-99`.'),
  ];
  const allParameter = {
    ...createParameter('query', 'all', { type: 'boolean', const: true }),
    required: true,
  };

  return {
    [`/${alias}`]: {
      get: createStoreOperation('list', 'Lists, filters or sorts objects', listResponses, {
        parameters: [...listParameters, ...createQueryParameters(type)],
      }),
      post: createStoreOperation(
        'create',
        'Creates an object, or a batch atomically',
        {
          201: createResponse('What is stored.', { oneOf: [row, rows] }, { ...LOCATION, ...ETAG }),
          ...CONFLICT,
        },
        createRequestBody(createJsonOrLinesContent({ oneOf: [newObject, createBatchSchema(newObject)] })),
      ),
      put: createStoreOperation(
        'putBatch',
        'Creates or merges a batch atomically',
        { 200: createResponse('What is stored.', rows), ...CONFLICT },
        createRequestBody(createJsonOrLinesContent(createBatchSchema(change))),
      ),
      delete: createStoreOperation(
        'clear',
        'Deletes every object',
        {
          200: createResponse(
            'Their number.',
            createObjectSchema({ deleted: { type: 'integer' } }, ['deleted']),
          ),
        },
        { parameters: [allParameter] },
      ),
    },
    [`/${alias}/{${key}}`]: {
      parameters: [createPathParameter(key)],
      get: createStoreOperation('get', 'Reads an object', readResponses, { parameters: [IF_NONE_MATCH] }),
      put: createStoreOperation(
        'put',
        'Creates an object, or merges into it',
        {
          201: createResponse('Created.', undefined, ETAG),
          204: createResponse('Merged.', undefined, ETAG),
          ...CONFLICT,
          ...PRECONDITION_FAILED,
        },
        { ...createRequestBody(createJsonContent(change)), ...conditions },
      ),
      delete: createStoreOperation(
        'delete',
        'Deletes an object',
        { 204: createResponse('Deleted.'), ...NOT_FOUND, ...PRECONDITION_FAILED },
        conditions,
      ),
    },
    [`/${alias}/hidden/values`]: {
      get: createStoreOperation(
        'listHidden',
        'Lists the values of removed properties',
        {
          200: createResponse(
            'The primary key and hidden values of each object that has any.',
            { type: 'array', items: { type: 'object' } },
            NEXT_CURSOR,
          ),
        },
        { parameters: [createParameter('query', 'limit', PAGE_SIZE), CURSOR] },
      ),
      delete: createStoreOperation(
        'purgeHidden',
        'Deletes the values of removed properties',
        { 200: createResponse('Their names.', createObjectSchema({ purged: STRINGS }, ['purged'])) },
        { parameters: [createParameter('query', 'property', STRINGS), { ...allParameter, required: false }] },
      ),
    },
    ...(readKey.length > 0 && byReadKey),
    ...createIteratorPath('start', 'Starts an iteration'),
    ...createIteratorPath('next', 'Continues an iteration'),
  };
}

/** The options and conditions of a list. */
function createQueryParameters(rowType: RowType): Schema[] {
  const options = Object.entries(LIST_OPTIONS).map(([name, [schema, description]]) =>
    createParameter('query', rowType.hasProperty(name) ? `$${name}` : name, schema, description),
  );
  const conditions = rowType.fields.flatMap(({ name, type }) => {
    const equalsName = RESERVED_PARAMETERS.has(name) ? `where.${name}` : name;
    const valueSchema = toJsonSchema(type);
    // OpenAPI cannot describe a repeated parameter whose values are JSON.
    const operators = listOperators(type).filter((operator) => isOrdered(type) || operator !== 'in');
    return operators.map((operator) => {
      const { schema, ...parameter } = createParameter(
        'query',
        operator === 'eq' ? equalsName : `${name}[${operator}]`,
        operator === 'in' ? { type: 'array', items: valueSchema, maxItems: MAX_IN_VALUES } : valueSchema,
        OPERATOR_DESCRIPTIONS[operator],
      );
      return {
        ...parameter,
        ...(isOrdered(type) ? { schema } : { content: createJsonContent(valueSchema) }),
      };
    });
  });
  return [...options, ...conditions];
}

function toJsonSchema(type: Type): Schema {
  switch (type.kind) {
    case 'integer': {
      const bound = 2n ** BigInt(type.bits - 1);
      return {
        type: 'integer',
        format: type.bits === 64 ? 'int64' : 'int32',
        minimum: -bound,
        maximum: bound - 1n,
      };
    }
    case 'float':
      return {
        type: ['number', 'string'],
        format: type.bits === 64 ? 'double' : 'float',
        pattern: '^(NaN|-?Infinity)$',
        description: 'A number, or the text NaN, Infinity or -Infinity.',
      };
    case 'decimal': {
      const { precision, scale = 0 } = type;
      if (precision === undefined) return { type: 'number', format: 'decimal' };
      const bound = 10n ** BigInt(precision - scale);
      // Validators compute `multipleOf` in doubles, and would reject 0.07 for 0.01.
      const description = `At most ${scale} decimal places.`;
      return {
        type: 'number',
        format: 'decimal',
        exclusiveMinimum: -bound,
        exclusiveMaximum: bound,
        description,
      };
    }
    case 'timestamp':
      return { type: 'string', description: 'ISO 8601, with or without a zone.' };
    case 'array':
      return { type: 'array', items: toNullableSchema(type.items) };
    case 'map':
      return {
        type: 'object',
        propertyNames: type.keys.kind === 'integer' ? { pattern: String.raw`^-?\d+$` } : undefined,
        additionalProperties: toNullableSchema(type.values),
      };
    case 'boolean':
    case 'string':
      return { type: type.kind };
    default:
      return {};
  }
}

function toNullableSchema(type: Type): Schema {
  const schema = toJsonSchema(type);
  return schema.type === undefined ? schema : { ...schema, type: [schema.type, 'null'].flat() };
}

function createObjectSchema(properties: Schema, required: string[]): Schema {
  return { type: 'object', properties, required, additionalProperties: false };
}

function createReference(name: string): Schema {
  return { $ref: `#/components/schemas/${name}` };
}

function createParameter(location: string, name: string, schema: Schema, description?: string): Schema {
  return { in: location, name, required: location === 'path', schema, description };
}

function createHeader(name: string, description: string): Schema {
  return { [name]: { description, schema: STRING } };
}

function createJsonContent(schema: Schema): Schema {
  return { 'application/json': { schema } };
}

function createJsonOrLinesContent(schema: Schema): Schema {
  return {
    ...createJsonContent(schema),
    [JSON_LINES]: { schema: { ...STRING, description: 'One object a line.' } },
  };
}

function createRequestBody(content: Schema): Schema {
  return { requestBody: { required: true, content } };
}

function createResponse(description: string, schema?: Schema, headers?: Schema): Schema {
  return { description, headers, content: schema && createJsonContent(schema) };
}

function createErrorResponse(description: string): Schema {
  return createResponse(description, createReference('kps.Error'));
}

function createOperation(operationId: string, summary: string, responses: Schema): Schema {
  return {
    operationId,
    summary,
    responses: { ...responses, default: createErrorResponse('Any other error.') },
  };
}
