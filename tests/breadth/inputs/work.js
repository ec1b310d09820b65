// Hot loops, a deoptimisation, garbage, exceptions and a backtrace, in the dialect of every engine.
var say = typeof console === "object" ? console.log : print;
var scale = typeof Promise === "function" ? 12 : 1;
function tree(depth) { return depth ? { left: tree(depth - 1), right: tree(depth - 1) } : null; }
function size(node) { return node ? 1 + size(node.left) + size(node.right) : 0; }
function add(a, b) { return a + b; }
function fail(depth) { if (!depth) throw new Error("bottom"); return 1 + fail(depth - 1); }
var sum = 0, caught = 0, frames = 0;
for (var round = 0; round < 24; round++) {
  sum += size(tree(scale > 1 ? 15 : 10));
  for (var i = 0; i < 1000 * scale; i++) sum = add(sum, i) % 1000003;
  try { fail(8); } catch (e) { caught++; frames = String(e.stack).split("\n").length; }
}
say([sum, caught, frames, add("a", "b")].join(" "));
say(JSON.stringify(tree(8)).replace(/n(u)l+/g, function (all, u) { return u; }).length);
if (scale > 1) Promise.resolve(sum).then(function (value) { say("later " + value); });
