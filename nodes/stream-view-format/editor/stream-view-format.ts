import './stream-view-format.css';
import { defineDialog, type Form, createHint } from '../../lib/editor';
import { parseViewSchema } from '../formats/schema';
import { getTableName } from '../names';
import { type NodeOptions, nodeOptions } from '../options';
import { FormatRows } from './format-rows';
import { SampleRows } from './sample-rows';

export default defineDialog({
  options: nodeOptions,
  inputs: 1,
  outputs: 1,
  unique: ['stream'],
  label({ operation, stream, view, format }, text) {
    if (operation === 'query') return text('label.query');
    if (operation === 'parse') return text('label.parse', { format });
    const place = view ? `${stream} / ${view}` : stream;
    return operation === 'watch' ? text('label.watch', { place }) : place;
  },
  checks: {
    schema({ schema }) {
      if (schema) parseViewSchema(schema);
    },
  },
  form(dialogForm) {
    const form = dialogForm as unknown as Form<NodeOptions>;
    form.addField('operation', { icon: 'tasks' });
    form.addConditional(
      ({ operation }) => operation === 'query',
      (rows) => {
        rows.addField('sql', { icon: 'terminal', rows: 8 });
        rows.addField('engine', { icon: 'server' });
      },
    );
    form.addConditional(({ operation }) => operation !== 'query', addStreamRows);
    form.addSection('catalog', (section) => section.addField('catalog', { icon: 'database' }));
  },
});

function addStreamRows(form: Form<NodeOptions>): void {
  const format = new FormatRows(form);
  const sample = new SampleRows(form);
  const table = createHint('');
  form.addField('stream', { icon: 'align-left' });
  form.addField('view', { icon: 'table' });
  form.element.find('[data-option=view] .datagate-control').append(table);
  form.onChange(({ stream = '', view }) =>
    table.text(form.text(view ? 'table.view' : 'table.none', { table: getTableName(stream, view) })),
  );
  sample.addSample((suggestion) => format.apply(suggestion));
  format.addMainRows();
  sample.addPreview();
  form.addSection('settings', (section) => format.addAdvancedRows(section));
  form.addSection('storage', (section) => {
    section.addConditional(
      ({ operation }) => operation === 'append',
      (rows) => {
        rows.addField('ttlSeconds', { icon: 'hourglass-half' });
        rows.addField('maxMegabytes', { icon: 'hdd-o' });
      },
    );
    section.addField('split');
  });
}
