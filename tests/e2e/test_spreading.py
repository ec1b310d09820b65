"""push=, pull= and vm=. A real guest is in guest_push.py."""

import json
import os
import pty
import select
import socket
import threading
import tty
import uuid
from pathlib import Path

import pytest
from analyser_harness import objects, rows
from harness import NOBODY, WEFT, build, need_root, need_tools, one_line_error, record, run, weft
from remote_harness import finish, said, start_logged, work

SKEWED = ["unshare", "-Tf", "--kill-child", "--monotonic", 9000]


def push_busy(start, target, calls=1000, prefix=()):
    selector = f"func:leaf/arg1>=0/push={target}/"
    words = [WEFT, "trace", "-o", "/dev/null", "-e", selector, build("busy.c", "-O2"), 1, calls]
    return start_logged(start, "push.log", *prefix, *words)


def pull_sum(start, target, log="pull.log", prefix=()):
    selector = f"func:leaf//pull={target}/num=arg1/"
    puller = start_logged(start, log, *prefix, WEFT, "num-dist", "--json", "-e", selector)
    said(log, "pulling from")
    return puller


def check_sum(puller, rounds, calls=1000):
    (row,) = objects(puller.stdout.read())
    assert puller.wait() == 0
    assert (row["calls"], row["total"]) == (rounds * calls, rounds * sum(range(calls)))


def test_every_puller_gets_what_is_pushed_after_it_came(start):
    pusher = push_busy(start, 0, 100000)
    port = said("push.log", r"pushing on 127\.0\.0\.1:(\d+)")[1]
    first = pull_sum(start, port)
    with socket.create_connection(("127.0.0.1", int(port))) as rude:
        rude.sendall(b"GET / HTTP/1.0\r\n\r\n")
        said("push.log", "dropped a puller")
    second = pull_sum(start, f"localhost:{port}", "second.log")
    work(pusher)
    work(pusher)
    finish(pusher)
    check_sum(first, 2, 100000)
    check_sum(second, 2, 100000)
    assert "lost" not in Path("pull.log").read_text()


def test_events_that_no_one_pulls_are_counted(start):
    pusher = push_busy(start, 0)
    work(pusher)
    finish(pusher)
    said("push.log", "1000 events were not pushed")


def test_a_pusher_that_dies_is_told_as_a_loss(start):
    pusher = push_busy(start, 0)
    puller = pull_sum(start, said("push.log", r"pushing on (\S+)\n")[1])
    pusher.kill()
    assert puller.wait(60) == 0 and said("pull.log", r"events from 127\.0\.0\.1:\d+ \(")


def test_a_pulled_event_pairs_with_a_local_one_across_a_skew(start):
    need_root()
    program = build("echoes.c", "-O2")
    words = ["trace", "-o", "/dev/null", "-e", "func_entry:got_request/arg1>=0/push=0/"]
    server = start_logged(start, "push.log", *SKEWED, WEFT, *words, program, "serve", "socket")
    port = said("push.log", r"pushing on \S+:(\d+)")[1]
    assert server.stdout.readline() == "ready\n"
    stages = [
        *("-e", "func_entry:send_request//key=arg2/"),
        *("-e", f"func_entry:got_request//key=arg1/pull={port}/"),
        *("-e", "func_entry:got_answer//key=arg1/"),
    ]
    # The pusher sends only what happens once the puller is there.
    late = f"until grep -q pulling pull.log; do sleep 0.02; done; exec {program} ask socket 20"
    words = ["multi-trace", "--json", *stages, "sh", "-c", late]
    puller = start_logged(start, "pull.log", WEFT, *words)
    found = objects(puller.stdout.read())
    assert puller.wait() == 0 and server.wait(60) == 0
    assert [row["calls"] for row in found] == [20, 20]
    assert all(row["min_ns"] >= 2e6 - 1e5 for row in found)
    said("pull.log", "aligned over the link")


def test_a_file_carries_events_stacks_and_their_origin():
    record(build("tree.c", "-pg"))
    words = ["trace", "--json", "-T"]
    own = objects(weft(*words, "-i", "weft.data", "-e", "func:leaf//stack/push=events/").stderr)
    assert len(own) == 11 and all(len(event["stack"]) > 2 for event in own)
    prefix = NOBODY if os.geteuid() == 0 else []
    os.chmod("events", 0o644)
    run("cp", WEFT, ".")
    pull = [*prefix, "./weft", *words, "-e", "func:leaf//stack/pull=events/", "--clock-offset"]
    pulled = objects(run(*pull, "-1.5s").stderr)
    for event in own:
        event["time_ns"] -= 1500000000
        event["host"] = socket.gethostname()
    assert pulled == own
    line = weft("trace", "-e", "func:leaf//pull=events/").stderr.splitlines()[-1]
    assert f"[{socket.gethostname()}] tree/{own[0]['tid']} func:leaf" in line


def test_a_file_is_followed_as_it_grows(start):
    pusher = push_busy(start, '"./events"')
    work(pusher)
    puller = pull_sum(start, "events")
    work(pusher)
    finish(pusher)
    check_sum(puller, 2)


def test_a_serial_line_may_begin_with_noise(start):
    """Two terminals, with a thread between them for the wire."""
    ends = [pty.openpty() for _ in range(2)]
    for _, device in ends:
        tty.setraw(device)
    (near, _), (far, _) = ends
    done = threading.Event()

    def carry():
        while not done.is_set():
            for fd in select.select([near, far], [], [], 0.05)[0]:
                os.write(near + far - fd, os.read(fd, 1024))

    wire = threading.Thread(target=carry)
    os.write(far, b"login: \x89we")
    pusher = push_busy(start, f'"{os.ttyname(ends[0][1])}"', 100)
    wire.start()
    try:
        puller = pull_sum(start, f'"{os.ttyname(ends[1][1])}"')
        work(pusher)
        finish(pusher)
        check_sum(puller, 1, 100)
    finally:
        done.set()
        wire.join()
        for fd in sum(ends, ()):
            os.close(fd)


def test_vm_maps_each_cpu_to_its_thread_and_where_that_is_pinned(start):
    """The guest never runs: this machine's events stand for its own. QEMU tells its threads."""
    need_root()
    need_tools("qemu-system-x86_64")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    name, identity = f"a,b-{os.getpid()}", str(uuid.uuid4())
    qemu = start(
        *"qemu-system-x86_64 -S -nodefaults -display none -accel tcg,thread=multi".split(),
        *("-qmp", "stdio", "-smp", cpus[-1] + 1, "-uuid", identity),
        *("-name", f"guest={name.replace(',', ',,')},debug-threads=on"),
    )
    for command in "qmp_capabilities", "query-cpus-fast":
        print(json.dumps({"execute": command}), file=qemu.stdin)
    answer = [json.loads(qemu.stdout.readline()) for _ in range(3)][-1]["return"]
    threads = {cpu["cpu-index"]: cpu["thread-id"] for cpu in answer}
    os.sched_setaffinity(threads[cpus[-1]], {cpus[0]})
    script = "".join(f"taskset -c {cpu} sh -c 'exec /bin/true';" for cpu in cpus)
    event = 'sched:sched_process_exec/filename=="/bin/true"/'
    own = objects(weft("trace", "--json", "-e", f"{event}push=events/", "sh", "-c", script).stderr)
    for vm in f'"{name}"', identity.upper(), qemu.pid:
        pulled = objects(weft("trace", "--json", "-e", f"{event}pull=events/vm={vm}/").stderr)
        assert [(one["tid"], one["pid"], one["comm"]) for one in pulled] == [
            (threads[cpu], qemu.pid, f"CPU {cpu}/TCG") for cpu in cpus
        ]
        assert [(one["args"]["vcpu"], one["args"]["guest_pid"]) for one in pulled] == [
            (one["cpu"], one["tid"]) for one in own
        ]
        assert pulled[-1]["cpu"] == cpus[0] and (len(cpus) == 1 or "cpu" not in pulled[0])


def test_local_and_pulled_events_of_one_name_stay_apart():
    program = build("tree.c", "-pg")
    weft("trace", "-e", "func:leaf//push=events/,func:twig//push=events/", program)
    both = "func:leaf//alias=theirs/pull=events/key=0/,func:leaf/0/alias=ours/key=0/"
    (row,) = rows("top", "-i", 0, "-e", both, program)
    assert row["theirs"] == 11 and not row.get("ours")


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("trace -e func:f//pull=absent/", "cannot open absent"),
        ("trace -e func:f//pull=text/", "push= did not write it"),
        ("trace -e func:f//pull=/dev/null/", "a path needs double quotes"),
        ("trace -e func:f//vm=1/", "only to events with pull="),
        ("trace -e func:f//pull=text/vm=no-such-guest/", "no QEMU has that"),
        (f"trace -e func:f//pull=text/vm={os.getpid()}/", "debug-threads=on"),
        ("trace -e func:f//pull=text/ --clock-offset soon", "it must be a time"),
        ("top -e func:main --clock-offset 1s true", "only to events with pull="),
        ("top -e func:leaf//pull=text/ -d weft.data", "weft merge"),
        ("top -e func:leaf//push=0/ -d weft.data", "push to a file"),
        ("record -E func:f//push=0/ true", "weft record --host"),
    ],
    ids=lambda value: value.split("vm=")[0],
)
def test_faults_are_named(words, phrase):
    Path("text").write_text("some text\n")
    record(build("tree.c", "-pg"))
    one_line_error(weft(*words.split(), status=None), phrase)
