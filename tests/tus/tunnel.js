// A SOCKS5 or HTTP proxy on loopback that lets nothing through: node tunnel.js socks5|http CODE
// It answers each request for a connection with CODE. It prints its address, and then a line of
// JSON for each such request.
import net from "node:net";

const [scheme, code] = process.argv.slice(2);

function refuse(socket, answer) {
  console.log(JSON.stringify({ method: "CONNECT" }));
  socket.end(answer);
}

const listener = net.createServer((socket) => {
  socket.on("error", () => {});
  socket.once("data", () => {
    if (scheme === "http") return refuse(socket, `HTTP/1.1 ${code} No\r\nContent-Length: 0\r\n\r\n`);
    socket.write(Buffer.from([5, 0])); // No login is needed.
    socket.once("data", () => refuse(socket, Buffer.from([5, Number(code), 0, 1, 0, 0, 0, 0, 0, 0])));
  });
});
listener.listen(0, "127.0.0.1", () => console.log(`${scheme}://127.0.0.1:${listener.address().port}`));
