import {
  addAccessSection,
  addUrlRows,
  createButton,
  defineDialog,
  type Form,
  createHint,
  AsyncResult,
  createTextControl,
} from '../../lib/editor';
import type { Values } from '../../lib/options/declare';

import { isEnvReference } from '../../lib/options/read';
import {
  getAliases,
  deriveAlias,
  checkKeyPart,
  checkOrderedProperty,
  parseCommaList,
  parseProperties,
} from '../definition';
import { tableCredentials, tableOptions } from '../options';
import { inferProperties } from '../sample';
import { TypePreviewPanel } from './type-preview';

type TableValues = Values<typeof tableOptions>;

const TYPES =
  'String Boolean Byte Integer Long Double Decimal Timestamp Json List<String> Map<String,String>'.split(' ');

export default defineDialog({
  options: tableOptions,
  credentials: tableCredentials,
  initial: { name: 'store', properties: [{ name: 'id', type: 'String' }] },
  unique: ['name'],
  checks: {
    key: ({ properties, key }) => checkKeyParts(properties, key, 'The key'),
    readKey: ({ properties, readKey }) => checkKeyParts(properties, readKey, 'The secondary key'),
    versionProperty({ properties, versionProperty }) {
      if (versionProperty && !isEnvReference(versionProperty))
        checkOrderedProperty(parseProperties(properties), versionProperty, 'The version property');
    },
    aliases: getAliases,
  },
  form(form) {
    form.addField('name');
    form.addField('properties', { icon: 'columns', columns: ['name', 'type', 'indexed', 'encrypted'] });
    const preview = new TypePreviewPanel(form);
    if (!isNew(form)) trackRenames(form, preview);
    preview.attach();
    suggestTypes(form);
    form.addField('key', { icon: 'key' });
    form.addField('readKey', { icon: 'id-badge' });
    form.addConditional(
      ({ properties }) =>
        form.getCredentialValue('encryptionKey') ||
        (Array.isArray(properties) && properties.some(({ encrypted }) => encrypted)),
      (rows) => {
        rows.addCredential('encryptionKey', { icon: 'lock' });
        rows.addCredential('previousEncryptionKey', { icon: 'history' });
      },
    );
    form.addField('database', { icon: 'database' });
    addUrlRows(form, ({ name = '', aliases }) => ({
      path: `/api/kps/${parseCommaList(aliases)[0] ?? deriveAlias(name)}`,
    }));
    form.addSection('sample', addSampleRows, { open: isNew(form) });
    form.addSection('writes', (section) => {
      section.addField('versionProperty', { icon: 'code-fork' });
      section.addField('ttlSeconds', { icon: 'hourglass-half' });
    });
    form.addSection('naming', (section) => {
      section.addField('aliases', { icon: 'tags' });
      section.addField('description', { icon: 'comment-o' });
    });
    form.onChange(({ name = '' }) =>
      form.element.find('[data-option=aliases] input').attr('placeholder', deriveAlias(name)),
    );
    addAccessSection(form);
  },
});

function checkKeyParts(properties: TableValues['properties'], names: string | undefined, role: string): void {
  if (!isEnvReference(names))
    for (const name of parseCommaList(names)) checkKeyPart(parseProperties(properties), name, role);
}

function isNew(form: Form<TableValues>): boolean {
  return !RED.nodes.node(form.node.id);
}

/** Sets `renamedFrom` on a property whose name is edited, to the name under which its values are stored. */
function trackRenames(form: Form<TableValues>, preview: TypePreviewPanel): void {
  const { properties } = form.values;
  if (!Array.isArray(properties)) return;
  // The rows of the list edit these objects in place.
  const originals = new Map(properties.map((property) => [property, { ...property }]));
  form.onChange(() => {
    for (const [property, { name, renamedFrom }] of originals) {
      // An earlier rename may not be deployed yet.
      const isStored = preview.storedNames?.includes(name) ?? !form.node.changed;
      const storedName = isStored ? name : (renamedFrom ?? name);
      if (property.name === name) property.renamedFrom = renamedFrom;
      else property.renamedFrom = property.name === storedName ? undefined : storedName;
    }
  });
}

/** A type is free text with suggestions, because a List or Map can have any type arguments. */
function suggestTypes(form: Form<TableValues>): void {
  const id = 'datagate-kps-types';
  form.element.append($('<datalist>', { id }).append(TYPES.map((typeName) => new Option(typeName))));
  form.onChange(() => form.element.find('[data-option="properties.type"] input').attr('list', id));
}

/** A sample does not change the types of an existing table, whose rows may depend on them. */
function addSampleRows(form: Form<TableValues>): void {
  const sample = createTextControl(() => undefined, 3).element.attr({
    placeholder: '{"id": "s1", "temperature": 21.5}',
    'data-sample': '',
  });
  const result = new AsyncResult();
  const applySample = (): JQuery => {
    const { properties: inferred, skipped } = inferProperties(String(sample.val()));
    const { properties, key } = form.values;
    const existing = (Array.isArray(properties) ? properties : []).filter(({ name }) => name);
    const findInferred = (name: unknown): (typeof inferred)[number] | undefined =>
      inferred.find((property) => property.name === name);
    const updated = existing.map((property) =>
      isNew(form) ? { ...property, ...findInferred(property.name) } : property,
    );
    const added = inferred.filter(({ name }) => !existing.some((property) => property.name === name));
    form.set('properties', [...updated, ...added]);
    return createHint(
      [
        form.text('sampleAdded', { number: added.length }),
        skipped.length > 0 ? form.text('sampleSkipped', { names: skipped.join(', ') }) : '',
        findInferred(key) ? '' : form.text('sampleKeyless', { key }),
      ].join(' '),
    );
  };
  form.addRow('sample', sample, { icon: 'file-code-o' });
  sample
    .parent()
    .append(
      createButton(form.text('fill'), 'magic', () => result.show(applySample)).css('margin-top', 6),
      result.element,
    );
}
