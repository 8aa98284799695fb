import { expect, test } from 'vitest';
import { useEditor } from '../support/browser';

const flow = [
  { id: 'bare', type: 'datagate-listener', d: true },
  { id: 'wrong', type: 'datagate-listener', d: true, port: '70000', authorizedDn: '(' },
  { id: 'env', type: 'datagate-listener', d: true, port: '${PORT}' },
];

let editor;
useEditor(flow, (opened) => ({ editor } = opened));

test('a flow that leaves options out is valid, shows the defaults, and still leaves them out after Done', async () => {
  await editor.open('bare');
  expect(await editor.field('port').inputValue()).toBe('8080');
  await editor.screenshot('listener');
  await editor.done();
  const node = await editor.node('bare');
  expect(node.valid).toBe(true);
  expect(node.port).toBeUndefined();
  expect(await editor.node('env')).toMatchObject({ valid: true });
});

test('marks every mistake in the words of the runtime, unfolding the section that holds one', async () => {
  expect(await editor.node('wrong')).toMatchObject({ valid: false });
  await editor.open('wrong');
  expect(await editor.problems()).toEqual([
    'Must be <= 65535, not 70000.',
    expect.stringContaining('regular expression'),
  ]);
  await editor.field('port').fill('9000');
  await editor.unfold();
  await editor.screenshot('listener-mistake');
  await editor.field('authorizedDn').fill('CN=.*');
  expect(await editor.problems()).toEqual([]);
  await editor.done();
  expect(await editor.node('wrong')).toMatchObject({ valid: true, port: 9000, authorizedDn: 'CN=.*' });
});

test('keeps a password as a credential, and forgets what was cancelled', async () => {
  await editor.open('bare');
  await editor.unfold();
  await editor.field('keyPassword').fill('secret');
  await editor.done();
  await editor.open('bare');
  await editor.field('host').fill('::');
  await editor.cancel();
  const node = await editor.node('bare');
  expect(node.credentials).toMatchObject({ keyPassword: 'secret' });
  expect(node.host).toBeUndefined();
});
