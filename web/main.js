// Starts the page, and keeps its heading, its theme and its tabs.

const TABS = ["flames", "functions", "query"];

/** @param {Error} error */
function showFailure(error) {
  Object.assign(part("failure"), { hidden: false, textContent: error.message });
}

function showHeading() {
  const notes = overview.losses.map(loss => `Lost ${loss}`);
  if (!overview.is_whole) notes.push("The recording is cut short or damaged. The rest is shown.");
  document.title = `${overview.program} \u2013 weft`;
  part("program").textContent = overview.program;
  part("overhead").textContent = `Estimated overhead: ${overview.overhead}`;
  part("losses").hidden = !notes.length;
  part("losses").replaceChildren(...notes.map(note => make("li", {}, note)));
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const show = () => {
    const chosen = sessionStorage.getItem("theme");
    document.documentElement.className = chosen || (system.matches ? "dark" : "light");
    paintSoon();
  };
  part("theme").onclick = () => {
    const isDark = document.documentElement.className === "dark";
    sessionStorage.setItem("theme", isDark ? "light" : "dark");
    show();
  };
  system.onchange = show;
  show();
}

function showTab() {
  const shown = TABS.includes(place.tab) ? place.tab : TABS[0], range = currentRange();
  for (const tab of TABS) {
    part(tab).hidden = tab !== shown;
    press(part(`tab-${tab}`), tab === shown);
  }
  const time = range ? `${formatTime(range[1] - range[0])} from ${formatTime(range[0])}`
    : "The whole recording";
  part("scope").textContent = shown === "query" ? "Of the whole recording"
    : `${time}. Times leave out the estimated cost of tracing.`;
}

async function start() {
  startTheme();
  takeOverview(await askOverview());
  showHeading();
  startTracks();
  startGestures();
  startCauses();
  startQuery();
  startSearch();
  for (const tab of TABS) part(`tab-${tab}`).onclick = () => go({ tab });
  part("tab-query").hidden = Boolean(saved);
  watch(["tab", "range"], showTab);
  watch(["tab", "range", "root"], showFlames);
  watch(["tab", "range"], showFunctions);
  watch(["name", "bar"], showDurations);
}

start().catch(showFailure);
