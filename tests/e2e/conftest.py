import gc
import os
import shutil
import signal
import subprocess
import tempfile

import pytest

pytest.register_assert_rewrite(
    "harness",
    "attach_harness",
    "trace_harness",
    "guest_trace",
    "collect_harness",
    "guest_collect",
    "guest_causes",
    "guest_push",
    "guest_python",
    "remote_harness",
    "span_harness",
    "analyser_harness",
    "launch_harness",
    "source_harness",
    "servers",
    "python_harness",
)

# A job in the background ignores these, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

# No test may ask a server that it did not start.
os.environ.pop("DEBUGINFOD_URLS", None)

# A parsed replay is millions of small objects, which the collector would walk again and again.
gc.set_threshold(200_000)


def pytest_collection_modifyitems(items):
    """The slow tests go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.fixture(autouse=True)
def own_directory(monkeypatch):
    """Each test runs in an empty directory that any user can use."""
    path = tempfile.mkdtemp(prefix="weft-test-")
    os.chmod(path, 0o777)
    monkeypatch.chdir(path)
    yield
    shutil.rmtree(path)


@pytest.fixture
def start():
    """Starts processes with pipes, and ends those that are left when the test does."""
    processes = []

    def start_process(*command, **options):
        for stream in "stdin", "stdout", "stderr":
            options.setdefault(stream, subprocess.PIPE)
        words = [str(word) for word in command]
        processes.append(subprocess.Popen(words, text=True, bufsize=1, **options))
        return processes[-1]

    yield start_process
    for process in reversed(processes):
        process.kill()
        process.wait()
        for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
            stream.close()
