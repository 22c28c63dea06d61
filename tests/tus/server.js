// The official tus server on loopback: node server.js FOLDER [PORT [MAX_SIZE]]
// It prints its address once it listens. Port 0 picks a free one.
// While a file FOLDER.refuse holds a status, its onUploadFinish hook refuses each file with that.
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { FileStore } from "@tus/file-store";
import { Server } from "@tus/server";

const [directory, port = 0, maxSize] = process.argv.slice(2);
const day = 24 * 60 * 60 * 1000;
mkdirSync(directory, { recursive: true });
const listener = new Server({
  path: "/files",
  datastore: new FileStore({ directory, expirationPeriodInMilliseconds: day }),
  respectForwardedHeaders: true,
  maxSize: maxSize && Number(maxSize),
  async onUploadFinish() {
    const rule = `${directory}.refuse`;
    const status = existsSync(rule) && Number(readFileSync(rule, "utf8"));
    if (status) throw { status_code: status, body: "the hook says no" };
    return {};
  },
}).listen({ host: "127.0.0.1", port: Number(port) }, () => {
  console.log(`http://127.0.0.1:${listener.address().port}/files/`);
});
