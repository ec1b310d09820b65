// A server with a planted delay behind each of a few paths. It needs --expose-gc.
const { execFileSync } = require("child_process");
const http = require("http");

const items = Array.from({ length: 2e6 }, (_, id) => ({ id, parts: [id] }));

function renderReport() {
  for (const end = Date.now() + 700; Date.now() < end; ) JSON.stringify(items.slice(0, 500));
}

function rebuildIndex() {
  for (const end = Date.now() + 700; Date.now() < end; ) items.reduce((sum, { id }) => sum + id, 0);
}

function resize() {
  execFileSync("sleep", ["0.7"]);
}

function tidyUp() {
  for (const end = Date.now() + 700; Date.now() < end; ) global.gc();
}

const paths = {
  "/report": renderReport,
  "/later": () => setImmediate(rebuildIndex),
  "/resize": resize,
  "/tidy": tidyUp,
};

http
  .createServer((request, response) => {
    paths[request.url]?.();
    response.end();
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
