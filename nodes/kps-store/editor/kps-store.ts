import { defineDialog, createHint } from '../../lib/editor';
import { storeOptions } from '../options';

export default defineDialog({
  options: storeOptions,
  inputs: 1,
  outputs: 1,
  label({ table, operation }) {
    const name = table && RED.nodes.node(table)?.name;
    return typeof name === 'string' && name !== '' ? `${operation} ${name}` : undefined;
  },
  checks: {
    table({ table, operation }, text) {
      if (!table && operation !== 'select') throw new Error(text('needsTable'));
    },
    template({ template, operation }, text) {
      if (!template && operation === 'select') throw new Error(text('dialog.required'));
    },
  },
  form(form) {
    form.addField('table', { icon: 'table' });
    form.addField('operation', { icon: 'wrench' });
    const operationHint = createHint('');
    form.element.find('[data-option=operation] .datagate-control').append(operationHint);
    form.onChange(({ operation = '' }) =>
      operationHint.text(/^[a-z]+$/.test(operation) ? form.text(`meaning.${operation}`) : ''),
    );
    form.addConditional(
      ({ operation }) => operation === 'put' || operation === 'create' || operation === 'mirror',
      (rows) => rows.addField('extra', { icon: 'question' }),
    );
    form.addConditional(
      ({ operation }) => operation === 'search',
      (rows) => rows.addField('limit', { icon: 'scissors' }),
    );
    form.addConditional(
      ({ operation }) => operation === 'iterate',
      (rows) => rows.addField('batchSize', { icon: 'th-list' }),
    );
    form.addConditional(
      ({ operation }) => operation === 'select',
      (rows) => rows.addField('template', { icon: 'file-code-o', rows: 6 }),
    );
  },
});
