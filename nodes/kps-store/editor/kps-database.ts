import { defineDialog } from '../../lib/editor';
import { isEnvReference } from '../../lib/options/read';
import { checkDatabaseUrl } from '../database-url';
import { databaseCredentials, databaseOptions } from '../options';

const URLS = {
  postgres: 'postgres://host:5432/database',
  cassandra: 'cassandra://host1:9042,host2:9042/keyspace',
};

export default defineDialog({
  options: databaseOptions,
  credentials: databaseCredentials,
  label: ({ url }) => url?.replace(/\/\/.*@/, '//').replace(/\?.*/, ''),
  checks: {
    url({ kind, url }) {
      if (!isEnvReference(url)) checkDatabaseUrl(kind, url);
    },
  },
  form(form) {
    form.addField('kind', { icon: 'database' });
    form.addField('url');
    form.onChange(({ kind = 'postgres' }) =>
      form.element.find('[data-option=url] input').attr('placeholder', URLS[kind]),
    );
    form.addCredential('user', { icon: 'user' });
    form.addCredential('password');
    form.addField('tls', { icon: 'lock' });
    form.addConditional(
      ({ kind }) => kind === 'cassandra',
      (rows) =>
        rows.addSection('cluster', (section) => {
          section.addField('localDataCenter', { icon: 'building-o' });
          section.addField('consistency', { icon: 'check-square-o' });
          section.addField('replicationFactor', { icon: 'clone' });
        }),
    );
  },
});
