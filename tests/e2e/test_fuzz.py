"""A short, seeded pass of each fuzz target, and every input that once made one fail."""

import os
import sys

import pytest
from harness import ROOT, need, need_tools, run

FUZZER = ROOT / "build-sanitized" / "weft-fuzz"
# The slower a target, the fewer its runs.
RUNS = {"plans": 20, "questions": 100, "perf": 300, "pull": 200, "uftrace": 400, "recording": 1000}


@pytest.mark.slow
def test_no_seed_mutation_or_past_finding_fails():
    need(FUZZER.exists(), "needs build-sanitized, which scripts/test builds")
    need_tools("uftrace", "perf")
    targets = run(FUZZER, status=1).stdout.split()
    run(sys.executable, ROOT / "tests" / "fuzz" / "seeds.py", "corpus")
    assert sorted(os.listdir("corpus")) == sorted(targets)
    for target in targets:
        environment = {**os.environ, "WEFT_FUZZ": target}
        words = [FUZZER, "-close_fd_mask=3", "-timeout=60"]
        for finding in (ROOT / "tests" / "fuzz" / "findings").glob(f"{target}.*"):
            run(*words, finding, env=environment)
        runs = RUNS.get(target, 3000)
        log = run(*words, "-seed=1", f"-runs={runs}", f"corpus/{target}", env=environment).stderr
        assert f"Done {runs} runs" in log
