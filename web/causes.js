// The answers of `weft why`: for the slowest, and for what the user has chosen.

/** @type {Cause[]} */
let worstCauses = [];

/** @param {Cause} cause */
function instanceOf({ tid, ts, dur }) {
  return { tid, from: Math.round(ts - overview.origin), dur };
}

/** @param {Cause} cause */
function nameOf({ kind, name }) {
  return kind === "request" ? `request:${name}` : name;
}

/** @param {Cause} cause */
function makeCause(cause) {
  const [title, ...rest] = cause.text.trim().split("\n");
  const button = make("button", { onclick: () => goTo(nameOf(cause), instanceOf(cause)) }, title);
  const lines = rest.map(line => make("span", {}, line.replace(/^ {4,}/, "  \u21b3 ")));
  button.dataset.choice = choiceText(nameOf(cause), instanceOf(cause));
  press(button, button.dataset.choice === place.chosen);
  return make("article", { className: "cause" }, button, make("pre", {}, ...lines));
}

function showChosen() {
  const choice = currentChoice();
  const known = worstCauses.find(one => choiceText(nameOf(one), instanceOf(one)) === place.chosen);
  for (const button of part("why").querySelectorAll("button")) {
    press(button, button.dataset.choice === place.chosen);
  }
  cancel("chosen");
  part("chosen").hidden = !choice || Boolean(known || saved);
  if (known || !choice) showChain(known || null);
  if (!choice || part("chosen").hidden) return;
  fill(part("chosen"), async () => {
    const values = { text: choice.name, tids: choice.tid, from: choice.from + choice.dur / 2 };
    const [cause] = await askCauses("chosen", values);
    showChain(cause);
    const all = makeLink("Show all with this name", () => go({ name: choice.name, bar: "" }));
    return [make("h2", {}, "Chosen"), makeCause(cause), all];
  });
}

function startCauses() {
  watch(["chosen"], showChosen);
  fill(part("why"), async () => {
    worstCauses = await askCauses("why", {}).catch(error => {
      if (!/has no call or span/.test(error.message)) throw error;
      return [];
    });
    if (worstCauses.some(one => choiceText(nameOf(one), instanceOf(one)) === place.chosen)) {
      showChosen();
    }
    return worstCauses.length ? worstCauses.map(makeCause)
      : [makeHint("The recording has no request, call or span to explain.")];
  });
}
