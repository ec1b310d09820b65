"""Starts Debian's servers on loopback, and asks `weft why` about them."""

import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

from harness import NOBODY, WEFT, need_root, need_tools, run, wait_until
from why_harness import PARTS

NGINX = """daemon off; worker_processes 2; pid nginx.pid; error_log nginx.log;
events {{ worker_connections 1024; }}
http {{
    log_format timed '$request_time $request_uri';
    access_log access.log timed;
    keepalive_requests 1000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        root .;
        location /api {{ proxy_pass http://127.0.0.1:{upstream}; }}
        location /ok {{ return 200 ok; }}
        {more}
    }}
}}"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def connect(port):
    return socket.create_connection(("127.0.0.1", port))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, is_ready, stop=signal.SIGTERM):
    need_root()
    with open("server.log", "a", encoding="utf-8") as log:
        words = [str(word) for word in command]
        server = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        wait_until(lambda: server.poll() is not None or is_ready(), "the server is ready")
        assert server.poll() is None, Path("server.log").read_text()
        yield server
    finally:
        server.send_signal(stop)
        server.wait()


@contextmanager
def redis(*options):
    need_tools("redis-server", "redis-benchmark")
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
    with serving([*command, "--enable-debug-command", "yes"], lambda: is_listening(port)) as server:
        yield server.pid, port


@contextmanager
def nginx(upstream=1, more=""):
    need_tools("nginx")
    port = free_port()
    Path("nginx.conf").write_text(NGINX.format(port=port, upstream=upstream, more=more))
    command = ["nginx", "-p", Path.cwd(), "-e", "nginx.log", "-c", "nginx.conf"]
    with serving(command, lambda: is_listening(port)) as server:
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
        wait_until(lambda: len(children.read_text().split()) == 2, "both workers run")
        yield server.pid, port


class Postgres:
    def __init__(self):
        self.folder = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.port, self.pid = free_port(), None
        self.options = ["-h", "127.0.0.1", "-p", self.port]

    def command(self, program, *words):
        return [self.folder / program, *self.options, *words, "postgres"]

    def is_ready(self):
        return run(*self.command("pg_isready", "-d"), status=None).returncode == 0


@contextmanager
def postgres(*settings):
    need_root()
    server = Postgres()
    run(*NOBODY, server.folder / "initdb", "--no-sync", "-U", "root", "cluster")
    command = [*NOBODY, server.folder / "postgres", "-D", "cluster", "-p", server.port]
    command += ["-h", "127.0.0.1", "-k", Path.cwd(), *(f"--{one}" for one in settings)]
    with serving(command, server.is_ready, signal.SIGQUIT) as process:
        server.pid = process.pid
        yield server


@contextmanager
def mariadb():
    """Yields its process id, and the options that lead a client to it."""
    need_tools("mariadbd", "mariadb-admin")
    port, folder = free_port(), Path("tables").resolve()
    folder.mkdir()
    common = ["--no-defaults", "--user=root", f"--datadir={folder}", "--innodb-log-file-size=4M"]
    command = ["mariadbd", *common, "--skip-grant-tables", "--bind-address=127.0.0.1"]
    command += [f"--port={port}", f"--socket={folder}/socket"]
    options = ["--no-defaults", "-h127.0.0.1", f"-P{port}", "--skip-ssl"]
    with serving(
        command,
        lambda: run("mariadb-admin", *options, "ping", status=None).returncode == 0,
        signal.SIGKILL,
    ) as server:
        yield server.pid, options


class Sleeper(BaseHTTPRequestHandler):
    """Sleeps for as many milliseconds as the query says."""

    def do_GET(self):  # noqa: N802
        time.sleep(int(self.path.partition("?")[2] or 0) / 1000)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def sleeper():
    with ThreadingHTTPServer(("127.0.0.1", 0), Sleeper) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def timed(action):
    start_ns = time.monotonic_ns()
    action()
    return time.monotonic_ns() - start_ns


@contextmanager
def recorded(start, pid, *options):
    recorder = start(WEFT, "record", "--tree", "-p", pid, *options)
    assert recorder.stderr.readline() == "weft: recording\n"
    yield
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0


@contextmanager
def asked_why(start, *pids):
    """Runs `weft why -p` around the block. The list then has its answers."""
    answers = []
    asker = start(WEFT, "why", "--json", "-p", ",".join(map(str, pids)))
    assert "weft: recording\n" in iter(asker.stderr.readline, "")
    yield answers
    # A client may have its reply before the server is back from the write.
    time.sleep(0.1)
    asker.send_signal(signal.SIGINT)
    printed, notices = asker.communicate()
    assert asker.returncode == 0 and "kept in weft.data" in notices, notices
    answers += map(json.loads, printed.splitlines())
    for answer in answers:
        assert sum(answer["parts"][part] for part in PARTS) == answer["dur"]
        assert sum(one["dur"] for one in answer.get("portions", [answer])) == answer["dur"]


@contextmanager
def loaded_server(start, command):
    """Gives the command a port. Yields a function that returns the cause `why` finds for paths."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    load = f"while curl -so /dev/null '{url}/?[1-20]' >/dev/null; do sleep 0.05; done"
    with serving([*command, port], lambda: is_listening(port)) as server:
        urlopen(url).close()
        start("sh", "-c", load)

        def ask(*paths, evidence=""):
            with asked_why(start, server.pid) as answers:
                for path in paths:
                    urlopen(f"{url}/{path}").close()
            # On a busy machine, a lack of CPU may be the first cause.
            assert evidence in json.dumps(answers[0]), answers[0]["cause"]
            return answers[0]["cause"]

        yield ask


def main_portion(answer):
    return max(answer["portions"], key=lambda portion: portion["dur"])


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Sleeper) as alone:
        print(alone.server_port, flush=True)
        alone.serve_forever()
