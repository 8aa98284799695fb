// Loaded into the Node-RED under test, and driven over the process's IPC channel.
const { runInThisContext } = require('node:vm');

module.exports = (RED) => {
  const emit = (event) => process.connected && process.send(event);
  const runtime = () => require('node-red').runtime;

  RED.nodes.registerType('probe', function (config) {
    RED.nodes.createNode(this, config);
    this.on('input', ({ req: _req, res: _res, ...msg }) => emit({ event: 'message', id: this.id, msg }));
  });

  RED.events.on('node-status', ({ id, status }) => emit({ event: 'status', id, status }));
  RED.events.on('flows:started', () => {
    const report = () => emit({ event: 'started', port: RED.server.address().port });
    if (RED.server.listening) report();
    else RED.server.once('listening', report);
  });

  const commands = {
    send: (id, messages) => messages.forEach((msg) => RED.nodes.getNode(id).receive(msg)),
    deploy: (flows, deploymentType) => runtime().flows.setFlows({ flows: { flows }, deploymentType }),
    // tsx wraps named functions in a helper of its own.
    evaluate: (source, argument) =>
      runInThisContext(`{ const __name = (f) => f; (${source}) }`)({ RED, require }, argument),
  };
  process.on('message', ({ call, command, args }) => {
    new Promise((resolve) => resolve(commands[command](...args))).then(
      (result) => emit({ event: 'reply', call, result }),
      (error) => emit({ event: 'reply', call, error: String(error?.stack ?? error) }),
    );
  });
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
};
