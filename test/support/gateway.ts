/** One node of each kind that serves HTTP. `suffix` keeps two sets apart; `endpoint` overrides their options. */
export function createGatewayNodes(endpoint = {}, suffix = '') {
  const properties = [
    { name: 'id', type: 'String' },
    { name: 'n', type: 'Long' },
  ];
  const createIdentity = (name) => ({ id: name + suffix, name: name + suffix });
  return [
    {
      ...createIdentity('listen'),
      type: 'ngsi-listen',
      path: `notify${suffix}`,
      wires: [[`entities${suffix}`]],
      ...endpoint,
    },
    { ...createIdentity('live'), type: 'http-tuple-view', ...endpoint },
    { id: `table${suffix}`, name: `things${suffix}`, type: 'kps-table', key: 'id', properties, ...endpoint },
    { ...createIdentity('store'), type: 'kps-store', table: `table${suffix}`, wires: [[]] },
    { id: `catalog${suffix}`, type: 'stream-catalog', namespace: `default${suffix}`, ...endpoint },
    {
      ...createIdentity('stream'),
      type: 'stream-view-format',
      catalog: `catalog${suffix}`,
      stream: 'log',
      wires: [[]],
    },
  ];
}

/** Node-RED's server and every listener, as `{id, url, serverPort, endpoints}`, whatever the protection. */
export function listServerBindings(red) {
  return red.evaluate((node) => {
    const { Gateway } = node.require(
      `${node.RED.settings.userDir}/node_modules/@datagate/node-red-datagate/dist/nodes/lib/red/gateway`,
    );
    return Array.from(Gateway.getInstance(node.RED).servers.values(), (server: any) => ({
      id: server.id,
      ...server.getState(),
      routes: server.router.endpoints.flatMap(({ routes }) =>
        routes.map(({ method, path, intent }) => ({ method, path, intent })),
      ),
    }));
  });
}

/** The port of a listener, once it has one. */
export async function waitForListenerPort(red, id) {
  for (;;) {
    const server = (await listServerBindings(red)).find((binding) => binding.id === id);
    if (!server) throw new Error(`Listener ${id} did not start:\n${red.log}`);
    if (server.serverPort) return server.serverPort;
  }
}
