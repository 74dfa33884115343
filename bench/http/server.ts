// The dependency: it answers every request at once, from a process of its own.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

const BODY = JSON.stringify({ id: 1, name: 'Kettle', priceCents: 3500 });
const HEADERS = { 'content-type': 'application/json', 'content-length': BODY.length };

const server = createServer((_request, response) => response.writeHead(200, HEADERS).end(BODY));
server.keepAliveTimeout = 0;
server.listen(0, '127.0.0.1', () => process.send!((server.address() as AddressInfo).port));
process.on('disconnect', () => process.exit());
