import { execFileSync } from 'node:child_process';
import { existsSync, globSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Client } from 'cassandra-driver';
import { vi } from 'vitest';
import { createTempDirectory } from '../../support/node-red';
import { findFreePort } from '../../support/ports';
import { isPortOpen, installDebianPackage, LOGIN, MAKE_CERTIFICATE, Service } from './service';

const VERSION = '5.0.9';
const CACHE = join(
  process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'),
  'datagate',
  `cassandra-${VERSION}`,
);
const POM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>datagate</groupId><artifactId>cassandra</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.cassandra</groupId><artifactId>cassandra-all</artifactId><version>${VERSION}</version>
  </dependency></dependencies>
</project>`;
const LOGGING = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%level %msg%n</pattern></encoder></appender>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>`;
const INTERNALS =
  `java.base/java.io java.base/java.lang java.base/java.lang.module java.base/java.lang.reflect java.base/java.math
  java.base/java.net java.base/java.nio java.base/java.util java.base/java.util.concurrent java.base/java.util.concurrent.atomic
  java.base/jdk.internal.loader java.base/jdk.internal.math java.base/jdk.internal.misc java.base/jdk.internal.module
  java.base/jdk.internal.ref java.base/jdk.internal.reflect java.base/jdk.internal.util.jar java.base/sun.nio.ch
  java.management/com.sun.jmx.remote.security java.rmi/sun.rmi.registry java.rmi/sun.rmi.server java.sql/java.sql
  jdk.management/com.sun.management.internal`.split(/\s+/);

function downloadLibraries() {
  const lib = join(CACHE, 'lib');
  if (!existsSync(lib)) {
    mkdirSync(CACHE, { recursive: true });
    writeFileSync(join(CACHE, 'pom.xml'), POM);
    const goal = [
      '-B',
      '-q',
      'dependency:copy-dependencies',
      '-DincludeScope=runtime',
      '-DoutputDirectory=part',
    ];
    execFileSync('mvn', goal, { cwd: CACHE, stdio: 'inherit' });
    renameSync(join(CACHE, 'part'), lib);
  }
  return lib;
}

/** Returns the path of Java 17, the newest that Cassandra 5 supports. Installs it if it is missing. */
function getJavaPath() {
  const findJava = () => globSync('/usr/lib/jvm/*-17-*/bin/java')[0];
  if (!findJava()) installDebianPackage('openjdk-17-jre-headless');
  return findJava();
}

/** One Apache Cassandra node on free loopback ports, with a password, and TLS for a client that asks for it. */
export async function startCassandra() {
  const lib = downloadLibraries();
  const [directory, port, storagePort] = [createTempDirectory(), await findFreePort(), await findFreePort()];
  const keystore = 'pkcs12 -export -in server.crt -inkey server.key -out server.p12 -passout pass:keystore';
  for (const args of [MAKE_CERTIFICATE, keystore])
    execFileSync('openssl', args.split(' '), { cwd: directory, stdio: 'pipe' });
  const settings = {
    cluster_name: 'test',
    num_tokens: 1,
    partitioner: 'org.apache.cassandra.dht.Murmur3Partitioner',
    endpoint_snitch: 'SimpleSnitch',
    commitlog_sync: 'batch',
    listen_address: '127.0.0.1',
    rpc_address: '127.0.0.1',
    storage_port: storagePort,
    native_transport_port: port,
    authenticator: 'PasswordAuthenticator',
    authorizer: 'CassandraAuthorizer',
    client_encryption_options: {
      enabled: true,
      optional: true,
      keystore: 'server.p12',
      keystore_password: 'keystore',
      store_type: 'PKCS12',
    },
    // Allows for a loaded test machine.
    write_request_timeout: '10s',
    read_request_timeout: '10s',
    seed_provider: [
      {
        class_name: 'org.apache.cassandra.locator.SimpleSeedProvider',
        parameters: [{ seeds: `127.0.0.1:${storagePort}` }],
      },
    ],
  };
  writeFileSync(join(directory, 'cassandra.yaml'), JSON.stringify(settings));
  writeFileSync(join(directory, 'logback.xml'), LOGGING);
  const args = [
    '-Xmx1g',
    '-XX:+UseSerialGC',
    '-XX:TieredStopAtLevel=1',
    `-javaagent:${join(
      lib,
      readdirSync(lib).find((name) => name.startsWith('jamm'))!,
    )}`,
    ...INTERNALS.map((name) => `--add-opens=${name}=ALL-UNNAMED`),
    `-Dcassandra.config=file://${directory}/cassandra.yaml`,
    `-Dcassandra.storagedir=${directory}`,
    `-Dlogback.configurationFile=${directory}/logback.xml`,
    '-Dcassandra-foreground=yes',
    '-Dcassandra.skip_wait_for_gossip_to_settle=0',
    '-Dcassandra.ring_delay_ms=0',
    '-Dcassandra.superuser_setup_delay_ms=0',
    '-Dcassandra.auth_bcrypt_gensalt_log2_rounds=4',
    '-cp',
    join(lib, '*'),
    'org.apache.cassandra.service.CassandraDaemon',
  ];
  const service = new Service([getJavaPath(), args, { cwd: directory }], () => isPortOpen(port));
  await service.start();

  /** Runs statements as the superuser, and gives the rows of the last. */
  async function administer(...statements) {
    const client = new Client({
      contactPoints: [`127.0.0.1:${port}`],
      protocolOptions: { port },
      localDataCenter: 'datacenter1',
      credentials: { username: 'cassandra', password: 'cassandra' },
    });
    try {
      let rows;
      for (const statement of statements) ({ rows } = await client.execute(statement));
      return rows;
    } finally {
      await client.shutdown();
    }
  }
  // The superuser is made after the port has opened.
  await vi.waitFor(
    () =>
      administer(
        `CREATE ROLE IF NOT EXISTS ${LOGIN.user} WITH PASSWORD = '${LOGIN.password}' AND LOGIN = true`,
      ),
    { timeout: 60_000, interval: 250 },
  );
  await administer(`GRANT ALL ON ALL KEYSPACES TO ${LOGIN.user}`);

  return {
    node: {
      id: 'database',
      type: 'kps-database',
      kind: 'cassandra',
      url: `cassandra://127.0.0.1:${port}/Gate`,
      credentials: LOGIN,
    },
    certificate: join(directory, 'server.crt'),
    administer,
    crash: () => service.halt('SIGKILL'),
    restart: () => service.start(),
    async stop() {
      await service.halt('SIGKILL');
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
