import { expect, test } from 'vitest';
import { DEMO } from '../support/demo';
import { readExample } from '../support/examples';

test('no function node stands between a source and a sink of the demo', () => {
  const nodes = readExample(DEMO, '');
  const targetIds = nodes
    .filter(({ type }) => type === 'ngsi-listen' || type === 'http-source')
    .flatMap(({ wires }) => wires.flat());
  const types = targetIds.map((id) => nodes.find((node) => node.id === id).type);
  expect(types).toEqual(['http-tuple-view', 'kps-store', 'stream-view-format', 'kps-store']);
});
