// A paged API in a process of its own: /rows?total=&size=&page=&latency=. Pages are rendered once.
import { createServer } from 'node:http';

const CITIES = ['Málaga', 'Porto', 'Vienna', 'Helsinki'];
const pages = new Map();

function row(id) {
  const updated = new Date(1.7e12 + id * 61_000).toISOString();
  const price = `${id % 1000}.${String(id % 100).padStart(2, '0')}`;
  return `{"id":${id},"name":"sensor-${id}","city":"${CITIES[id % 4]}","level":${(id % 977) / 8},"price":${price},"active":${id % 3 === 0},"updated":"${updated}"}`;
}

function render(from, to) {
  const rows = Array.from({ length: Math.max(0, to - from + 1) }, (_, index) => row(from + index));
  return Buffer.from(`{"data":[${rows.join(',')}]}`);
}

const server = createServer((req, res) => {
  const { total, size, page, latency } = Object.fromEntries(
    new URL(req.url, 'http://127.0.0.1').searchParams,
  );
  const [from, to] = [(page - 1) * size + 1, Math.min(page * size, total)];
  const key = `${from}-${to}`;
  if (!pages.has(key)) pages.set(key, render(from, to));
  const answer = () => res.writeHead(200, { 'content-type': 'application/json' }).end(pages.get(key));
  if (latency) setTimeout(answer, Number(latency));
  else answer();
});
server.listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
