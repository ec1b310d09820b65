// The SQL box.

const FIRST_QUERY = "select name, calls, dur, p99_dur from functions order by dur desc limit 20";
/** The server sends one more, if there is one. */
const QUERY_ROWS = 1000;

/** @param {string} text with tabs between its cells */
function makeResult(text) {
  const rows = text.split("\n").slice(0, -1).map(line => line.split("\t"));
  const titles = rows.shift() || [];
  const table = makeTable(titles.map(title => make("th", {}, title)), rows.slice(0, QUERY_ROWS));
  return [table, makeHint(rows.length > QUERY_ROWS
    ? `These are the first ${QUERY_ROWS} rows. weft sql gives them all.` : `Rows: ${rows.length}`)];
}

async function runQuery() {
  const { sql } = place;
  field("sql").value = sql || FIRST_QUERY;
  if (!sql || saved) return;
  field("cancel").disabled = false;
  await fill(part("rows"), async () => makeResult(await ask("query", "query", { text: sql })));
  field("cancel").disabled = !part("rows").hasAttribute("aria-busy");
}

function submitQuery() {
  if (field("sql").value === place.sql) runQuery();
  else go({ sql: field("sql").value });
}

function startQuery() {
  part("asking").onsubmit = event => {
    event.preventDefault();
    submitQuery();
  };
  part("sql").onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) submitQuery();
  };
  part("cancel").onclick = () => cancel("query");
  watch(["sql"], runQuery);
}
