import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { EXIT_CODES, CliError } from './cli-error';
import { sendRequest } from './transport';

/** Returns the `Authorization` header for `user`. The challenge from `url` distinguishes `httpNodeAuth` from `adminAuth`. */
export async function logIn(user: string, url: string, adminUrl: string): Promise<string> {
  const password = process.env.DATAGATE_PASSWORD ?? (await promptForPassword(user));
  const challenge = (await sendRequest(url, 'HEAD')).resume().headers['www-authenticate'] ?? '';
  if (!challenge.includes('realm="Node-RED"'))
    return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;

  const form = { client_id: 'node-red-admin', grant_type: 'password', scope: '', username: user, password };
  const headers = { 'Content-Type': 'application/json' };
  const response = await sendRequest(`${adminUrl}/auth/token`, 'POST', headers, JSON.stringify(form));
  if (response.statusCode === 200)
    return `Bearer ${((await json(response)) as { access_token: string }).access_token}`;
  response.resume();
  const reason =
    response.statusCode === 404 ? "give the editor's address with --admin-url" : 'wrong user or password';
  throw new CliError(`Node-RED did not log ${user} in: ${reason}.`, EXIT_CODES.denied);
}

async function promptForPassword(user: string): Promise<string> {
  if (!process.stdin.isTTY)
    throw new CliError('Set DATAGATE_PASSWORD to use --user without a terminal.', EXIT_CODES.usage);
  const mutedOutput = new Writable({ write: (_chunk, _encoding, done) => done() });
  const prompt = createInterface({ input: process.stdin, output: mutedOutput, terminal: true });
  process.stderr.write(`Password for ${user}: `);
  try {
    return await prompt.question('');
  } finally {
    prompt.close();
    process.stderr.write('\n');
  }
}
