"""`weft dump --clickhouse`, against two of Debian's servers on loopback."""

import http.client
import http.server
import os
import random
import re
import socket
import threading
from pathlib import Path

import pytest
from harness import EVERY_CALL, ROOT, build, one_line_error, record, wait_until, weft
from releases import need_debian_12_tool

SERVER = "/usr/sbin/clickhouse-server"
CONFIG = """<yandex>
  <logger><level>warning</level><log>{path}/log</log></logger>
  <listen_host>{host}</listen_host><http_port>{port}</http_port><tcp_port>{native}</tcp_port>
  <path>{path}/</path><mark_cache_size>1000000000</mark_cache_size><timezone>UTC</timezone>
  <users_config>config.xml</users_config>
  <profiles><default/><no_ddl><allow_ddl>0</allow_ddl></no_ddl></profiles>
  <quotas><default/></quotas>
  <users><default><password/><networks><ip>127.0.0.0/8</ip></networks>
    <profile>default</profile><quota>default</quota></default>
    <writer><password/><networks><ip>127.0.0.0/8</ip></networks>
    <profile>no_ddl</profile><quota>default</quota></writer></users>
  <remote_servers><fleet>{shards}</fleet></remote_servers>
</yandex>"""
# Below the ports that the kernel hands out, and each server has an address of its own.
PORT, NATIVE = 28123, 29000


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def post(host, body, path="/"):
    connection = http.client.HTTPConnection(host, PORT, timeout=100)
    try:
        connection.request("POST", path, body)
        answer = connection.getresponse()
        return answer.status, answer.read()
    finally:
        connection.close()


def ask(host, query):
    status, text = post(host, query.encode())
    assert status == 200, text
    return text.decode()


def start_servers(start, count):
    need_debian_12_tool(SERVER)
    network = f"127.{random.SystemRandom().randrange(1, 255)}.{os.getpid() % 256}"
    hosts = [f"{network}.{number + 1}" for number in range(count)]
    shard = "<shard><replica><host>{}</host><port>{}</port></replica></shard>"
    shards = "".join(shard.format(host, NATIVE) for host in hosts)
    for host in hosts:
        path = Path(host).resolve()
        path.mkdir()
        text = CONFIG.format(path=path, host=host, port=PORT, native=NATIVE, shards=shards)
        (path / "config.xml").write_text(text)
        with open(path / "said", "w") as said:
            start(SERVER, f"--config-file={path}/config.xml", stdout=said, stderr=said)
    for host in hosts:
        wait_until(lambda: listens(host, PORT) and listens(host, NATIVE), "ClickHouse listens")
    return hosts


def listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def load(host, path="weft.data", *flags):
    return weft("dump", "-d", path, "--clickhouse", f"http://{host}:{PORT}", *flags).stderr


def own(query, *paths):
    """The rows of `weft sql` on each recording."""
    texts = [weft("sql", "--format", "tsv", "-d", path, query).stdout for path in paths]
    return sorted(line for text in texts for line in text.splitlines()[1:])


def test_a_distributed_table_gives_the_counts_of_weft_sql(start):
    first, second = start_servers(start, 2)
    weft("record", "-a", "-d", "tree.weft", build("tree.c", "-pg", "-g", name="tr'\\ée"), "thread")
    weft("record", "-d", "busy.weft", "-P", ".", build("busy.c", "-O2"), 2, 150000, input="x")
    weft("merge", "tree.weft", "busy.weft", "-o", "merged.weft")
    assert "; 0 were already there" in load(first, "tree.weft")
    assert "; 0 were already there" in load(second, "busy.weft")
    assert "loaded 0 rows" in load(second, "busy.weft")

    page = (ROOT / "docs" / "fleet.md").read_text()
    answers = [ask(first, query) for query in re.findall(r"```sql\n(.*?)```", page, re.DOTALL)]
    assert any(f"{socket.gethostname()}\tleaf\t" in answer for answer in answers)
    tables = re.findall(r"CREATE TABLE (\w+)", weft("sql", "--schema").stdout)
    for table in set(tables) - {"functions"}:
        ask(
            first,
            f"CREATE TABLE all_{table} AS weft.{table} ENGINE = Distributed(fleet, weft, {table})",
        )
        query = "select pid, name, count(*), sum(dur), min(ts) from {} group by pid, name"
        theirs = ask(first, query.format(f"all_{table}") + " FORMAT TabSeparatedRaw").splitlines()
        assert sorted(theirs) == own(query.format(table), "tree.weft", "busy.weft")
    assert ask(first, "select count() from all_calls where name = 'leaf'") == "300013\n"
    query = "select comm, args, depth from {} where name = 'branch'"
    theirs = ask(first, query.format("weft.calls") + " FORMAT TabSeparatedRaw").splitlines()
    assert sorted(theirs) == own(query.format("calls"), "tree.weft") and len(theirs) == 3

    load(first, "merged.weft", "--database", "other")
    assert (
        ask(first, "select uniqExact(host), countIf(name = 'leaf') from other.calls")
        == "2\t300013\n"
    )


def test_failed_requests_are_tried_again_and_double_nothing(start):
    """A relay before the real server loses one request, and the answer to another."""
    (host,) = start_servers(start, 1)
    record(*EVERY_CALL, build("busy.c", "-O2"), 1, 600000, input="x")
    inserts = []

    class Relay(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_insert = body.startswith(b"INSERT")
            inserts.extend([len(body)] * is_insert)
            status, text = (503, b"busy") if is_insert and len(inserts) == 1 else post(host, body)
            if not is_insert or len(inserts) != 3:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(text)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever).start()
        try:
            said = weft("dump", "--clickhouse", f"http://127.0.0.1:{relay.server_port}").stderr
        finally:
            relay.shutdown()
    assert said.count("trying again") == 2 and len(inserts) > 4
    assert ask(host, "select count(), uniqExact(seq) from weft.calls where name = 'leaf'") == (
        "600000\t600000\n"
    )
    denied = weft("dump", "--clickhouse", f"http://nobody:secret@{host}:{PORT}/", status=1)
    assert "Unknown user nobody" in denied.stderr and "secret" not in denied.stderr


def test_tables_that_exist_need_only_the_right_to_insert(start):
    """This server cannot withhold SELECT, so a relay does, as the servers with grants do."""
    (host,) = start_servers(start, 1)
    program = build("busy.c", "-O2")
    for count in 10, 200, 3000:
        record("-d", f"{count}.weft", program, 1, count, input="x")
    as_writer = ["--clickhouse", f"http://writer:@{host}:{PORT}"]
    denied = weft("dump", "-d", "200.weft", *as_writer, status=1)
    one_line_error(denied, "DDL queries are prohibited", "a user who may create it")
    load(host, "10.weft")
    assert "; 0 were already there" in weft("dump", "-d", "200.weft", *as_writer).stderr

    class Relay(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, text = 500, b"Code: 497. DB::Exception: writer: Not enough privileges."
            if body.startswith((b"INSERT", b"EXISTS")):
                status, text = post(host, body, "/?user=writer")
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever).start()
        try:
            for _ in range(2):
                url = f"http://127.0.0.1:{relay.server_port}"
                said = weft("dump", "-d", "3000.weft", "--clickhouse", url).stderr
                assert "without SELECT" in said and "trying again" not in said
        finally:
            relay.shutdown()
    assert ask(host, "select count() from weft.calls final where name = 'leaf'") == "3210\n"


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("--clickhouse file:///etc/passwd", "must begin with http://"),
        ("--clickhouse http://127.0.0.1:9 --database a`b", "only letters"),
        ("--clickhouse http://127.0.0.1:9 -r 1ms~2ms", "loads a whole recording"),
        ("--clickhouse http://127.0.0.1:9 --json", "takes one format"),
        ("--database x", "only to --clickhouse"),
    ],
)
def test_faults_are_named(words, phrase):
    record("true")
    one_line_error(weft("dump", *words.split(), status=None), phrase)
