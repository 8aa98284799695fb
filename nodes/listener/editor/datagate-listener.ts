import { defineDialog } from '../../lib/editor';
import { listenerCredentials, listenerOptions } from '../options';

export default defineDialog({
  options: listenerOptions,
  credentials: listenerCredentials,
  label: ({ host, port }, text) => (host ? `${host}:${port}` : text('portLabel', { port })),
  checks: {
    keyStore({ keyStore, tls }, text) {
      if (keyStore && tls) throw new Error(text('tlsOrKeyStore'));
    },
  },
  form(form) {
    form.addField('port', { icon: 'plug' });
    form.addField('host', { icon: 'server', suggestions: ['127.0.0.1', '0.0.0.0', '::'] });
    form.addField('tls', { icon: 'lock' });
    form.addSection('keyStore', (section) => {
      section.addField('keyStore', { icon: 'file-o' });
      section.addCredential('keyStoreData', { icon: 'file-code-o' });
      section.addCredential('keyStorePassword');
      section.addField('certificateAlias', { icon: 'certificate' });
      section.addCredential('keyPassword');
    });
    form.addSection('clients', (section) => {
      section.addField('trustStore', { icon: 'file-o' });
      section.addCredential('trustStoreData', { icon: 'file-code-o' });
      section.addCredential('trustStorePassword');
      section.addField('authorizedDn', { icon: 'id-card-o' });
    });
  },
});
