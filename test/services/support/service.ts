import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export function isPortOpen(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1');
    socket.on('error', () => resolve(false)).on('connect', () => resolve(socket.destroy() !== undefined));
  });
}

export function installDebianPackage(name) {
  const script = `apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y ${name}`;
  const [program, ...args] = [...(process.getuid?.() === 0 ? [] : ['sudo', '-n']), 'sh', '-c', script];
  execFileSync(program, args, { stdio: 'inherit' });
}

export const LOGIN = { user: 'datagate', password: 'p@ss w/rd:%+&' };

/** Arguments of `openssl` that make `server.key` and `server.crt`. The certificate has names, and no address. */
export const MAKE_CERTIFICATE =
  'req -x509 -newkey rsa:2048 -nodes -subj /CN=database -addext subjectAltName=DNS:localhost,DNS:database.test -keyout server.key -out server.crt';

/** A server process that can be stopped and started again. */
export class Service {
  log = '';
  child;

  constructor(
    private readonly command: [string, string[], object],
    private readonly isReady: (log: string) => unknown,
  ) {}

  async start() {
    this.log = '';
    this.child = spawn(...this.command);
    this.child.on('error', (error) => (this.log += error));
    for (const output of [this.child.stdout, this.child.stderr])
      output.on('data', (text) => (this.log += text));
    while (!(await this.isReady(this.log))) {
      if (!this.running) throw new Error(`${this.command[0]} did not start:\n${this.log.slice(-4000)}`);
      await sleep(100);
    }
  }

  get running() {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }

  async halt(signal) {
    if (!this.running) return;
    this.child.kill(signal);
    await once(this.child, 'exit');
  }
}
