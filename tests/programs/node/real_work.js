// Has the parser that comes with Node parse Node's own modules, so many times. It needs
// --expose-internals.
const acorn = require("internal/deps/acorn/acorn/dist/acorn");
const { natives } = require("internal/test/binding").internalBinding("builtins");
const options = { ecmaVersion: "latest", allowReturnOutsideFunction: true };

for (let round = Number(process.argv[2]); round > 0; round--)
  for (const name of ["fs", "net", "_http_server", "internal/util/inspect", "internal/url"])
    acorn.parse(natives[name], options);
