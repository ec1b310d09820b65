// Finds a function, a syscall or a request by a part of its name.

const SUGGESTIONS = 30;

/** The requests, and then the rest by their time.
 * @type {Promise<string[]> | null} */
let allNames = null;

/** One that is named just so comes first.
 * @param {string} text */
async function namesWith(text) {
  allNames = allNames || askFunctions("names", null).then(rows => [
    ...overview.requests, ...rows.sort((a, b) => b.total - a.total).map(row => row.name)]);
  const found = (await allNames).filter(name => name.toLowerCase().includes(text.toLowerCase()));
  return [...found.filter(name => blockName("request", name) === text || name === text), ...found];
}

function startSearch() {
  const input = field("sought");
  part("search").hidden = Boolean(saved);
  input.oninput = async () => {
    input.setCustomValidity("");
    const names = [...new Set(await namesWith(input.value))].slice(0, SUGGESTIONS);
    part("names").replaceChildren(...names.map(value => make("option", { value })));
  };
  part("search").onsubmit = async event => {
    event.preventDefault();
    const [name] = await namesWith(input.value.trim());
    input.setCustomValidity(name ? "" : "Nothing in the recording has such a name.");
    if (input.reportValidity()) go({ name, bar: "" });
  };
}
