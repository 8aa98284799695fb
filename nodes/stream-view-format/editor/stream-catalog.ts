import { addAccessSection, addUrlRows, defineDialog } from '../../lib/editor';
import { endpointCredentials } from '../../lib/options/endpoint';
import { trinoCredentials } from '../lake/settings';
import { catalogOptions } from '../options';
import { postgresCredentials } from '../postgres/options';

export default defineDialog({
  options: catalogOptions,
  credentials: { ...endpointCredentials, ...trinoCredentials, ...postgresCredentials },
  unique: ['namespace'],
  label: ({ namespace }) => namespace,
  form(form) {
    form.addField('namespace', { icon: 'database' });
    form.addField('explore');
    addUrlRows(form, ({ namespace, explore }) => {
      const path = `/v3/namespaces/${namespace}`;
      return explore
        ? { path: `${path}/query`, json: { query: 'SHOW TABLES' }, intent: 'read' }
        : { path: `${path}/streams` };
    });
    form.addConditional(
      ({ explore }) => explore,
      (rows) => rows.addField('kpsTables'),
    );
    addAccessSection(form);
    form.addSection('postgres', (section) => {
      section.addField('postgresPort', { icon: 'plug' });
      section.addConditional(
        ({ postgresPort }) => postgresPort,
        (rows) => {
          rows.addCredential('postgresPassword');
          rows.addField('postgresHost', { icon: 'globe' });
          rows.addField('postgresTls', { icon: 'lock' });
        },
      );
    });
    form.addSection('lake', (section) => {
      section.addField('lakeDir', { icon: 'folder-open-o' });
      section.addConditional(
        ({ lakeDir }) => lakeDir,
        (rows) => rows.addField('lakeIntervalSeconds', { icon: 'clock-o' }),
      );
      section.addField('trinoUrl', { icon: 'globe' });
      section.addConditional(
        ({ trinoUrl }) => trinoUrl,
        (rows) => {
          rows.addCredential('trinoUser', { icon: 'user' });
          rows.addCredential('trinoPassword');
          rows.addCredential('trinoToken');
          rows.addField('trinoCatalog', { icon: 'database' });
          rows.addField('trinoLakeDir', { icon: 'folder-o' });
        },
      );
    });
    form.addSection('advanced', (section) => {
      section.addField('formatsDir', { icon: 'folder-open-o' });
      section.addField('queryTimeoutSeconds', { icon: 'clock-o' });
      section.addField('memoryMegabytes', { icon: 'microchip' });
    });
  },
});
