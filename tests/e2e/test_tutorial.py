"""The commands of docs/tutorial.md, as they stand."""

import os
import re
import shutil
from pathlib import Path

import servers
from harness import ROOT, WEFT, need_root, need_tools, run


def test_the_tutorial_finds_the_fault_and_its_fix_works():
    need_root()
    need_tools("curl", "sqlite3")
    shutil.copy(ROOT / "examples" / "shop" / "shop.py", ".")
    text = (ROOT / "docs" / "tutorial.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    script = "trap 'kill $shop' ERR\n" + script.replace("8765", str(servers.free_port()))
    environment = {"PATH": f"{Path(WEFT).parent}:{os.defpath}"}
    shown = run("bash", "-ec", script, env=environment).stdout
    assert re.search(r"^GET /orders/\* took .*in py:__main__.find_orders", shown, re.M | re.S)
    (line,) = set(re.findall(r"find_orders +\S*shop.py:(\d+)", text))
    assert "execute(query" in Path("shop.py").read_text().splitlines()[int(line) - 1]
    requests = map(int, re.findall(r"^GET /orders/\* +(\d+) ", shown, re.M))
    reads = map(int, re.findall(r"^reads\n-+\n *(\d+)", shown, re.M))
    before, after = (count / served for count, served in zip(reads, requests))
    assert before > 1000 and 0 < after < 50
