import type { DecimalSeparator } from '../../lib/csv/locale';
import { toMessageValue } from '../../lib/json/copy';
import { createRowConverter } from '../../lib/schema/convert';
import { parseSchema } from '../../lib/schema/parse';
import type { DateOrder } from '../../lib/schema/temporal';
import type { Settings } from '../options';
import { createCsvAdapter } from './csv';
import { createXmlAdapter } from './xml';

type RecordConverter = (record: unknown) => unknown;

/** The options that determine which row a record becomes, and whether it is rejected. */
export interface RowSchema {
  /** The `schema` option as configured. */
  definition: unknown;
  dateOrder: DateOrder | undefined;
  /** Set for the formats whose values are all text. */
  format: 'csv' | 'xml' | undefined;
  decimal: DecimalSeparator | undefined;
}

export function getRowSchema({ format, schema, dateOrder, decimal }: Settings): RowSchema {
  return {
    definition: format === 'text' || format === 'binary' ? undefined : schema,
    dateOrder,
    format: format === 'csv' || format === 'xml' ? format : undefined,
    decimal,
  };
}

/** The returned function throws for a record that the schema rejects. Without a schema it calls `copy`. */
export function createRecordConverter(
  { definition, dateOrder, format, decimal }: RowSchema,
  copy: RecordConverter,
): RecordConverter {
  const fields = definition === undefined ? undefined : parseSchema(definition);
  const convert = fields ? createRowConverter(fields, { dateOrder, dateOrderOption: 'dateOrder' }) : copy;
  const adapt =
    format === 'csv'
      ? createCsvAdapter(fields, decimal)
      : format && fields && createXmlAdapter({ kind: 'record', fields });
  return adapt ? (record) => convert(adapt(record)) : convert;
}

/** The returned function gives undefined for a record that the schema rejects. */
export function createLenientConverter(schema: RowSchema): RecordConverter {
  const convert = createRecordConverter(schema, toMessageValue);
  return (record) => {
    try {
      return convert(record);
    } catch {
      return undefined;
    }
  };
}
