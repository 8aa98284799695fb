import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { createTempDirectory } from '../../support/node-red';
import { findFreePort } from '../../support/ports';
import { Service } from './service';

const VERSION = '434';
const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'datagate', `trino-${VERSION}`);
const HOME = join(CACHE, 'opt/trino-server');

function install() {
  const done = join(CACHE, 'installed');
  if (existsSync(done)) return;
  rmSync(CACHE, { recursive: true, force: true });
  const micromamba = (...args) =>
    execFileSync('micromamba', [...args, '-c', 'conda-forge', '--override-channels'], { encoding: 'utf8' });
  const create = (what) => micromamba('create', '-y', '-q', '-p', CACHE, what);
  const spec = `trino-server=${VERSION}`;
  // On Arm the package's Java does not resolve, so it is installed alone and runs on the machine's Java 17.
  create(process.arch === 'x64' ? spec : JSON.parse(micromamba('search', '--json', spec)).result.pkgs[0].url);
  writeFileSync(done, '');
}

function writeProperties(path, properties) {
  const lines = Object.entries(properties).map(([name, value]) => `${name}=${String(value)}\n`);
  writeFileSync(path, lines.join(''));
}

/** One Trino on a free loopback port, with a Hive catalog that reads local directories. */
export async function startTrino() {
  install();
  const [directory, port] = [createTempDirectory(), await findFreePort()];
  const url = `http://127.0.0.1:${port}`;
  for (const name of ['etc/catalog', 'plugin', 'metastore'])
    mkdirSync(join(directory, name), { recursive: true });
  symlinkSync(join(HOME, 'plugin/hive'), join(directory, 'plugin/hive'));
  writeProperties(join(directory, 'etc/config.properties'), {
    coordinator: true,
    'node-scheduler.include-coordinator': true,
    'http-server.http.port': port,
    'http-server.log.enabled': false,
    'discovery.uri': url,
    'node.environment': 'test',
    'node.id': 'one',
    'node.bind-ip': '127.0.0.1',
    'node.internal-address': '127.0.0.1',
  });
  writeProperties(join(directory, 'etc/catalog/hive.properties'), {
    'connector.name': 'hive',
    'hive.metastore': 'file',
    'hive.metastore.catalog.dir': `file://${directory}/metastore`,
    'hive.security': 'allow-all',
  });
  const args = [
    '-Xmx1g',
    '-XX:+UseSerialGC',
    '-XX:TieredStopAtLevel=1',
    '-Djdk.attach.allowAttachSelf=true',
    // No answer may depend on where the server stands.
    '-Duser.timezone=Asia/Kolkata',
    '-Dconfig=etc/config.properties',
    '-cp',
    join(HOME, 'lib/*'),
    'io.trino.server.TrinoServer',
  ];
  const java = [join(CACHE, 'bin/java')].find((path) => existsSync(path)) ?? 'java';
  const service = new Service([java, args, { cwd: directory }], (log) => log.includes('SERVER STARTED'));
  await service.start();

  return {
    url,
    /** Runs a statement as any other client of Trino would, and gives its rows. */
    async run(sql) {
      const headers = { 'x-trino-user': 'test' };
      const rows: any[] = [];
      let response = await fetch(`${url}/v1/statement`, { method: 'POST', headers, body: sql });
      for (;;) {
        const { data = [], nextUri, error }: any = await response.json();
        if (error) throw new Error(error.message);
        rows.push(...data);
        if (!nextUri) return rows;
        response = await fetch(nextUri, { headers });
      }
    },
    async stop() {
      await service.halt('SIGKILL');
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
