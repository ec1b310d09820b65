// The histogram of one name. A bar leads to the calls, syscalls or requests in it.

/** @type {{ name: string, found: Promise<Instances> } | null} */
let latestDurations = null;

/** @param {number[]} counts */
function makeHistogram(counts) {
  const used = counts.flatMap((count, bits) => count ? [bits] : []);
  const first = used[0], last = used[used.length - 1];
  const bars = counts.slice(first, last + 1).map((count, index) => {
    const bar = String(first + index), [least, most] = durationsWith(first + index);
    const title = `${formatCount(count)} from ${formatTime(least)} to ${formatTime(most)}`;
    const button = make("button", { title, disabled: !count, onclick: () => go({ bar }) });
    button.style.setProperty("--height", `${100 * barHeight(count, Math.max(...counts))}%`);
    button.dataset.bits = bar;
    press(button, bar === place.bar);
    return button;
  });
  const total = formatCount(counts.reduce((sum, count) => sum + count));
  return [
    make("div", { className: "histogram" }, ...bars),
    make("div", { className: "axis hint" },
      make("span", {}, formatTime(durationsWith(first)[0])),
      make("span", {}, formatTime(durationsWith(last)[1] + 1))),
    makeHint(`${total} in all, with the cost of tracing. Both scales are logarithmic.`),
  ];
}

/** The slowest are known already, and may be all that the bar holds.
 * @param {string} name @param {number[]} counts @param {Instance[]} slowest */
async function makeInstances(name, counts, slowest) {
  const [least, most] = place.bar ? durationsWith(Number(place.bar)) : [0, Infinity];
  const count = counts[Number(place.bar)];
  let listed = slowest.filter(({ dur }) => dur >= least && dur <= most);
  if (place.bar && listed.length < count) {
    listed = JSON.parse(await ask("instances", "instances", { text: name, least, most })).instances;
  }
  return [
    makeHint(place.bar ? `${listed.length} of the ${formatCount(count || 0)} in this bar:`
      : "Its longest:"),
    ...listed.map(one => makeLink(
      `${formatTime(one.dur)} at ${formatTime(one.from)} in task ${one.tid}`,
      () => goTo(name, one))),
  ];
}

async function showDurations() {
  const { name } = place, hadFocus = part("named").contains(document.activeElement);
  cancel("instances");
  part("named").hidden = !name || Boolean(saved);
  if (part("named").hidden) return;
  if (!latestDurations || latestDurations.name !== name) {
    const found = ask("durations", "durations", { text: name }).then(text => JSON.parse(text));
    latestDurations = { name, found };
  }
  const { found } = latestDurations;
  await fill(part("named"), async () => {
    const { counts = [], instances } = await found;
    const title = make("h2", {}, blockName("request", name));
    const list = make("div", { className: "instances" });
    if (!counts.some(Boolean)) {
      return [title, makeHint("No single call of this name was traced. Samples may have seen it.")];
    }
    fill(list, () => makeInstances(name, counts, instances));
    return [title, ...makeHistogram(counts), list];
  });
  const bar = part("named").querySelector("[aria-pressed=true]");
  part("named").scrollIntoView({ block: "nearest" });
  if (hadFocus && bar instanceof HTMLElement) bar.focus();
}
