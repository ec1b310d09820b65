"""JavaScript's frames, and `why` on Node, with no flag."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import servers
from harness import weft
from jit_harness import NODE_SOURCES, check_top_functions, line_text, node, stacks, whole_share
from why_harness import sql

pytestmark = pytest.mark.slow
VERSIONS = ["20", "26"]


@pytest.mark.parametrize(
    "version, flags",
    [("20", []), ("22", []), ("24", []), ("26", []), ("26", ["--jitless", "--no-warnings"])],
)
def test_planted_stacks_come_out_exactly(version, flags):
    # Node 24's middle compiler keeps no record of what it inlines, and may be the last to run.
    tiers = ["--no-maglev-inlining"] * (version == "24")
    weft("profile", *node(version, "planted", *flags, *tiers))
    found = Counter()
    for frames, count in stacks():
        found[" ".join(frames).removeprefix("processTimers listOnTimeout ")] += count
    leaf = "spin hot inlined"
    for stack in (
        f"main {leaf}",
        f"main {'down ' * 201}{leaf}",
        f"main watch anonymous@planted.js:32 {leaf}",
    ):
        assert found[stack] > 5, [(one[-80:], count) for one, count in found.most_common(9)]
    for pattern in (
        rf"main runInNewContext .* hooks.späť {leaf}",
        rf"\[truncated\] (down ){{990,1000}}{leaf}",
        rf".* anonymous@planted.js:1 inWorker {leaf}",
        r"main derive pbkdf2Sync .*node::crypto::.* HMAC_Final.*",
    ):
        assert any(re.fullmatch(pattern, stack) for stack in found), pattern
    text = line_text("inlined", NODE_SOURCES / "planted.js")
    assert text.endswith("// inlined") or (flags and text == "function inlined(x) {")
    assert sql("select count(*) from samples where function = 'hot' and line is null") == [(0,)]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_parsers_stacks_are_whole_and_agree_with_nodes_own_profile(version):
    flags = "--no-warnings", "--expose-internals", "--cpu-prof", "--cpu-prof-name=own.json"
    weft("profile", *node(version, "real_work", *flags), 30)
    assert whole_share() >= 0.95
    profile = json.loads(Path("own.json").read_text())
    frames = {one["id"]: one["callFrame"] for one in profile["nodes"]}
    sampled = [frames[one] for one in profile["samples"] if "acorn" in frames[one]["url"]]
    ours = dict(sql("select function, count(*) from samples where file like '%acorn' group by 1"))
    theirs = (one["functionName"] or f"anonymous@acorn:{one['lineNumber'] + 1}" for one in sampled)
    check_top_functions(Counter(ours), Counter(theirs))


@pytest.mark.parametrize("version", VERSIONS)
def test_why_with_no_name_on_a_server(start, version):
    with servers.loaded_server(start, node(version, "shop", "--expose-gc")) as ask:
        ask("report", evidence="renderReport")
        ask("later", "again", evidence="rebuildIndex")
        assert re.search(r"in resize, until woken by sleep \[", ask("resize"))
        ask("tidy", evidence="garbage collection")
