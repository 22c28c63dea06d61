// The official client, for the benchmarks: node client.js FILE ENDPOINT CHUNK_SIZE
import { createReadStream } from "node:fs";
import { Upload } from "tus-js-client";

const [file, endpoint, chunkSize] = process.argv.slice(2);
const upload = new Upload(createReadStream(file), {
  endpoint,
  chunkSize: Number(chunkSize),
  onSuccess: () => console.log(upload.url),
  onError: (error) => {
    console.error(error);
    process.exit(1);
  },
});
upload.start();
