// An application that embeds Node-RED behind a login of its own.
const { createServer } = require('node:http');
const { createRequire } = require('node:module');
const path = require('node:path');

const fromNodeRed = createRequire(require.resolve('node-red'));
const express = fromNodeRed('express');
const RED = require('node-red');

const userDir = process.argv[process.argv.indexOf('--userDir') + 1];
const settings = {
  httpAdminRoot: '/',
  httpNodeRoot: '/',
  ...require(path.join(userDir, 'settings.js')),
  userDir,
};
const app = express();
const server = createServer(app);
RED.init(server, settings);

app.use((req, res, next) => (req.headers['x-login'] === 'yes' ? next() : res.sendStatus(401)));
if (settings.hostParsesBodies) {
  app.use((req, _res, next) => {
    delete req._body;
    next();
  }, express.json());
}
app.use(settings.httpAdminRoot, RED.httpAdmin);
app.use(settings.httpNodeRoot, RED.httpNode);
server.listen(0, '127.0.0.1', () => void RED.start());
