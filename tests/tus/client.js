// The official client, for the benchmarks: node client.js ENDPOINT CHUNK_SIZE FILE...
// It sends one file at a time. A file of one chunk goes with its POST.
import { createReadStream, statSync } from "node:fs";
import { Upload } from "tus-js-client";

const [endpoint, chunk, ...files] = process.argv.slice(2);
const chunkSize = Number(chunk);
for (const file of files) {
  await new Promise((onSuccess, onError) => {
    const uploadDataDuringCreation = statSync(file).size <= chunkSize;
    const options = { endpoint, chunkSize, uploadDataDuringCreation, onError };
    const upload = new Upload(createReadStream(file), {
      ...options,
      onSuccess: () => onSuccess(console.log(upload.url)),
    });
    upload.start();
  });
}
