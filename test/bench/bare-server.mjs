import { createServer } from 'node:http';

process.once('message', (reply) => {
  const body = Buffer.from(reply);
  const headers = { 'Content-Type': 'application/json', 'Content-Length': body.length };
  const server = createServer((req, res) =>
    req.resume().on('end', () => res.writeHead(200, headers).end(body)),
  );
  server.listen(0, '127.0.0.1', () => process.send(server.address().port));
});
process.on('disconnect', () => process.exit());
