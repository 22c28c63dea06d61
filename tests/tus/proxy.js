// Stands in front of the tus server, and plays the faults that it cannot be made to.
//
//   node proxy.js UPSTREAM RULES_FILE [KEY CERTIFICATE]
//
// It prints its address, and then each request as a line of JSON. RULES_FILE holds a JSON list,
// which may be replaced at any time. The first rule that matches a request decides.
//
//   To match   method, skip (so many matches pass first), times, over (a body size), token (matches
//              unless that is the bearer token), cookie (unless that is among its cookies), chance
//              (seeded)
//   To act     status, with headers and body: answers by itself. With endless (milliseconds between
//              pieces) the body never ends.
//              raw: answers with just this text, and hangs up.
//              set: changes headers of the server's answer, and null removes one.
//              lose: waits for the server's answer, and then hangs up (true) or gives this status.
//              cut, stall: passes so many bytes of the body on ("random" for any number), and then
//              drops the connection or goes silent.
//              hold: passes the request on, and the answer once the rules have been replaced.
//              checksum: verifies Upload-Checksum. With spoil, a byte is changed first.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const [upstream, rulesFile, key, certificate] = process.argv.slice(2);
let rulesText;
let rules;
let draws = 0;

const random = () => createHash("sha1").update(`${draws++}`).digest().readUInt32BE() / 2 ** 32;
const sizeOf = (request) => Number(request.headers["content-length"] ?? 0);

function ruleFor(request) {
  const text = readFileSync(rulesFile, "utf8");
  if (text !== rulesText) rules = JSON.parse((rulesText = text));
  return rules.find((rule) => {
    if (rule.method && rule.method !== request.method) return false;
    if (rule.over && sizeOf(request) <= rule.over) return false;
    if (rule.token && request.headers.authorization === `Bearer ${rule.token}`) return false;
    if (rule.cookie && request.headers.cookie?.split("; ").includes(rule.cookie)) return false;
    if (rule.chance && random() >= rule.chance) return false;
    return !(rule.skip-- > 0) && !(rule.times-- <= 0);
  });
}

function answer(rule, request, response) {
  request.resume();
  response.writeHead(rule.status, rule.headers);
  if (rule.endless === undefined) return response.end(rule.body);
  const piece = Buffer.alloc(rule.endless > 0 ? 1 : 1 << 18, "x");
  const timer = setInterval(() => response.write(piece), rule.endless);
  response.on("close", () => clearInterval(timer));
}

// The server may refuse a request and hang up before it has read the body. An ordinary socket would
// close at the write that then fails, and lose the refusal.
class SocketThatReadsOn extends net.Socket {
  _write(bytes, encoding, done) {
    super._write(bytes, encoding, () => done());
  }
  _writev(pieces, done) {
    super._writev(pieces, () => done());
  }
}

const createConnection = ({ port, host }) => new SocketThatReadsOn().connect(port, host);

function forward(rule, request, response) {
  const headers = { ...request.headers, "x-forwarded-proto": key ? "https" : "http" };
  const options = { method: request.method, headers, createConnection };
  const held = rulesText;
  const onward = http.request(new URL(request.url, upstream), options, async (reply) => {
    while (rule.hold && readFileSync(rulesFile, "utf8") === held) await sleep(10);
    if (rule.lose === true) return response.destroy();
    if (rule.lose) return response.writeHead(rule.lose).end();
    const changed = Object.entries({ ...reply.headers, connection: null, ...rule.set });
    response.writeHead(reply.statusCode, Object.fromEntries(changed.filter(([, v]) => v !== null)));
    reply.pipe(response);
  });
  onward.on("error", () => rule.stall === undefined && response.destroy());
  response.on("close", () => onward.destroy());
  return onward;
}

function interrupt(rule, request, onward) {
  let left = rule.cut === "random" ? Math.floor(random() * sizeOf(request)) : rule.cut ?? rule.stall;
  const stop = () => {
    onward.destroy();
    if (rule.cut !== undefined) request.destroy();
  };
  if (sizeOf(request) === 0) return stop();
  request.on("data", (bytes) => {
    const last = bytes.length >= left;
    if (last) request.pause();
    onward.write(bytes.subarray(0, left), () => last && stop());
    left -= bytes.length;
  });
}

async function verify(rule, request, response) {
  const body = Buffer.concat(await request.toArray());
  if (rule.spoil) body[0] ^= 1;
  const [algorithm, sum] = request.headers["upload-checksum"].split(" ");
  if (createHash(algorithm).update(body).digest("base64") !== sum) {
    return answer({ status: 460 }, request, response);
  }
  forward(rule, request, response).end(body);
}

function serve(request, response) {
  const rule = ruleFor(request) ?? {};
  console.log(JSON.stringify({ method: request.method, ...request.headers }));
  request.on("error", () => {});
  if (rule.status) return answer(rule, request, response);
  if (rule.raw) return request.resume().on("end", () => request.socket.end(rule.raw));
  if (rule.checksum) return verify(rule, request, response);
  const onward = forward(rule, request, response);
  if ((rule.cut ?? rule.stall) !== undefined) return interrupt(rule, request, onward);
  request.pipe(onward);
}

const listener = key
  ? https.createServer({ key: readFileSync(key), cert: readFileSync(certificate) }, serve)
  : http.createServer(serve);
listener.listen(0, "127.0.0.1", () => {
  console.log(`${key ? "https" : "http"}://127.0.0.1:${listener.address().port}/files/`);
});
