import './window-control.css';
import {
  addAccessSection,
  addUrlRows,
  type ChangeListener,
  type Control,
  defineDialog,
  type Form,
  createTextControl,
} from '../../lib/editor';
import { endpointCredentials } from '../../lib/options/endpoint';
import { assertContextIsSet, options, type PortOptions, getPortPath, toUrlPath } from '../options';
import { resolvePorts } from '../port-config';
import { createWindowControl } from './window-control';

export default defineDialog({
  options,
  credentials: endpointCredentials,
  inputs: 1,
  outputs: ({ emit, emitEvictions }) => (emit || emitEvictions ? 1 : 0),
  initial: { persist: true },
  unique: ['name'],
  checks: { ports: resolvePorts, contextResourceBase: assertContextIsSet },
  form(form) {
    form.addField('name');
    form.addList('ports', addPortRows, { icon: 'sign-in' });
    form.addField('topicAttribute', { icon: 'tag' });
    form.addField('persist');
    form.addField('emit');
    form.addConditional(
      ({ emit }) => emit,
      (rows) => rows.addField('emitFormat', { icon: 'sign-out' }),
    );
    form.addField('emitEvictions');
    addUrlRows(form, (values) => ({ path: `${toUrlPath(getPortPath(values, 0))}/tuples` }));
    form.addSection('queries', (section) => {
      section.addField('partitionKey', { icon: 'key', control: createCommaListControl });
      section.addField('namedPartitionQuery');
      section.addField('forceEmpty');
      section.addField('headers');
    });
    form.addSection('context', (section) => {
      section.addField('context', { icon: 'globe' });
      section.addField('contextResourceBase', { icon: 'folder-open-o' });
    });
    addAccessSection(form);
    form.addSection('limits', (section) => {
      section.addField('maxTuples', { icon: 'bars' });
      section.addField('maxPartitions', { icon: 'th-large' });
      section.addField('maxMegabytes', { icon: 'microchip' });
    });
  },
});

function addPortRows(port: Form<PortOptions>): void {
  port.addField('window', { icon: 'clock-o', control: (change) => createWindowControl(change, port.text) });
  port.addField('partitionBy', { icon: 'key', control: createCommaListControl });
  port.addField('schema', { rows: 2 });
  port.addField('name');
}

/** Edits a list of names as one comma-separated line. */
function createCommaListControl(change: ChangeListener): Control {
  const control = createTextControl(change);
  return {
    ...control,
    setValue: (names) => control.setValue(Array.isArray(names) ? names.join(', ') : names),
  };
}
