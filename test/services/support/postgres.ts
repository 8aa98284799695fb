import { execFileSync } from 'node:child_process';
import { appendFileSync, chownSync, existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../../support/node-red';
import { findFreePort } from '../../support/ports';
import { installDebianPackage, LOGIN, MAKE_CERTIFICATE, Service } from './service';

const DEBIAN = '/usr/lib/postgresql';
const isRoot = process.getuid?.() === 0;

function findBinDirectory() {
  const versions = existsSync(DEBIAN)
    ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin'))
    : [];
  return [...versions, ...process.env.PATH!.split(':')].find((bin) => existsSync(join(bin, 'initdb')));
}

/** Debian's PostgreSQL on a free loopback port, with a password, and TLS by a certificate of its own. */
export async function startPostgres() {
  if (!findBinDirectory()) installDebianPackage('postgresql');
  const bin = findBinDirectory()!;
  const [directory, port] = [createTempDirectory(), await findFreePort()];
  // PostgreSQL refuses to run as root.
  const getNobodyId = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  const options: any = { cwd: directory, ...(isRoot && { uid: getNobodyId('-u'), gid: getNobodyId('-g') }) };
  if (isRoot) chownSync(directory, options.uid, options.gid);
  const run = (program, args) => execFileSync(program, args.split(' '), { ...options, stdio: 'pipe' });

  writeFileSync(join(directory, 'password'), LOGIN.password);
  run(
    join(bin, 'initdb'),
    `-D data -U ${LOGIN.user} --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N`,
  );
  run('openssl', MAKE_CERTIFICATE);
  const args = ['-D', 'data', '-h', '127.0.0.1', '-p', `${port}`, '-k', ''];
  // Not on the command line, which would take precedence over a test's ALTER SYSTEM.
  appendFileSync(join(directory, 'data/postgresql.conf'), 'ssl = on\n');
  args.push('--ssl_cert_file=../server.crt', '--ssl_key_file=../server.key');
  const service = new Service([join(bin, 'postgres'), args, options], (log) =>
    log.includes('ready to accept'),
  );
  await service.start();

  const url = `postgres://127.0.0.1:${port}/postgres`;
  return {
    node: { id: 'database', type: 'kps-database', kind: 'postgres', url, credentials: LOGIN },
    certificate: join(directory, 'server.crt'),
    crash: () => service.halt('SIGQUIT'),
    restart: () => service.start(),
    async stop() {
      await service.halt('SIGQUIT');
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
