// A link with latency, for the benchmarks: node link.js ENDPOINT ROUND_TRIP_MILLISECONDS
// It prints the endpoint's address at its own end. A new connection costs a round trip, as in TCP.
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const endpoint = new URL(process.argv[2]);
const roundTrip = Number(process.argv[3]);
const options = { noDelay: true, allowHalfOpen: true };

function carry(from, to, opensAt) {
  let last = Promise.resolve();
  const later = (act) => {
    const due = sleep(Math.max(opensAt - performance.now(), 0) + roundTrip / 2);
    last = Promise.all([last, due]).then(act);
  };
  from.on("data", (bytes) => later(() => to.write(bytes)));
  from.on("end", () => later(() => to.end()));
  from.on("error", () => later(() => to.destroy()));
}

const listener = net.createServer(options, (client) => {
  const server = net.connect({ ...options, host: endpoint.hostname, port: Number(endpoint.port) });
  carry(client, server, performance.now() + roundTrip);
  carry(server, client, 0);
});
listener.listen(0, "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${listener.address().port}${endpoint.pathname}`);
});
