"""What `weft why` says first, on programs of the kinds that a new user brings."""

import re
from pathlib import Path

import pytest
from go_harness import go_program
from harness import WEFT, build, need_root, weft
from python_harness import DEBIAN
from span_harness import STATIC
from why_harness import sql, why

pytestmark = pytest.mark.slow

SEARCHES = """#include <algorithm>
#include <string>
#include <thread>
#include <vector>
std::vector<std::string> names;
inline void add(const std::string &name) {
    if (std::find(names.begin(), names.end(), name) == names.end())
        names.push_back(name);
}
__attribute__((noipa)) void fill() {
    for (int i = 0; i < 22000; i++)
        add(std::to_string(i));
}
int main() { std::thread(fill).join(); }
"""


def test_a_program_that_computes_gets_its_run_and_the_line_to_change():
    need_root()
    Path("searches.cc").write_text(SEARCHES)
    program = build(Path("searches.cc").resolve(), "-O2", "-g", "-pthread")
    weft("record", program)
    assert why()[0]["kind"] == "run"
    assert re.search(r"fill +\S*searches.cc:7 \(its busiest line\)", weft("why").stdout)


APART = "__attribute__((noipa, aligned(64))) void"
LOOP = "{ for (int i = 0; i < 20000000; i++) sum = sum * sum + i; }"
STEPS = ["volatile unsigned long sum;", *(f"{APART} step{i}(void) {LOOP}" for i in range(20))]
CALLS = [f"step{i}();" for i in range(20)]


def test_work_that_is_spread_out_is_named_by_the_function_above_it():
    """Twelve equal steps run under `sorting`, and eight beside it."""
    need_root()
    source = [
        *STEPS,
        f"{APART} sorting(void) {{ {' '.join(CALLS[:12])} sum++; }}",
        "int nice(int); /* so that it does not mostly wait for a CPU */",
        f"int main(void) {{ nice(-20); sorting(); {' '.join(CALLS[12:])} }}",
    ]
    Path("spread.c").write_text("\n".join(source))
    weft("record", build(Path("spread.c").resolve(), "-O1"))
    times = dict(sql("select name, dur from calls where name in ('main', 'sorting')"))
    shown = weft("why", "--critical-path").stdout
    percent = re.search(r"many functions, (\d+)% of that under sorting ", shown)[1]
    assert int(percent) == pytest.approx(100 * times["sorting"] / times["main"], abs=15)


def test_what_starts_a_thread_is_not_the_function_above_its_work():
    """Two threads in turn take seven equal steps each, and then main takes six."""
    need_root()
    source = [
        "#include <pthread.h>\n#include <unistd.h>\npthread_t thread;",
        *STEPS,
        f"void *first(void *none) {{ {' '.join(CALLS[:7])} return none; }}",
        f"void *second(void *none) {{ {' '.join(CALLS[7:14])} return none; }}",
        "#define RUN(work) pthread_create(&thread, 0, work, 0), pthread_join(thread, 0)",
        f"int main(void) {{ nice(-20); RUN(first); RUN(second); {' '.join(CALLS[14:])} }}",
    ]
    Path("turns.c").write_text("\n".join(source))
    weft("record", build(Path("turns.c").resolve(), "-O1", "-pthread"))
    shown = weft("why", "--critical-path").stdout
    assert re.search(r"many functions, \d+% of that under (first|second|main) ", shown), shown


def test_a_serial_build_is_told_as_one():
    need_root()
    shown = weft("why", "--", "sh", "-c", "for i in 1 2 3 4 5 6 7 8 9; do sleep 0.2; done").stdout
    assert re.search(r": \d+% in 9 processes of sleep, .*; \d+% in sleep \[", shown)
    assert "Uncertain: no traced function" not in shown


def test_short_processes_are_summed_by_their_program():
    need_root()
    weft("record", "sh", "-c", "for i in $(seq 60); do sleep 0.02; done")
    portion = max(why()[0]["portions"], key=lambda one: one["dur"])
    assert portion["command"] == "sleep" and portion["count"] >= 55


def test_a_run_that_sleeps_comes_before_a_small_outlier():
    need_root()
    Path("naps.c").write_text("""#include <unistd.h>
        __attribute__((noipa)) void step(int i) { if (i == 5) usleep(15000); }
        __attribute__((noipa)) void rest(void) { usleep(100000); }
        int main(void) { for (int i = 0; i < 20; i++) step(i), rest(); }""")
    weft("record", build(Path("naps.c").resolve()))
    assert why()[0]["kind"] == "run"


def test_the_run_follows_an_outlier_that_leaves_most_of_it_unexplained():
    need_root()
    Path("naps.c").write_text("""#include <unistd.h>
        __attribute__((noipa)) void step(int i) { if (i == 5) usleep(500000); }
        __attribute__((noipa)) void rest(void) { usleep(100000); }
        int main(void) { for (int i = 0; i < 20; i++) step(i), rest(); }""")
    weft("record", build(Path("naps.c").resolve()))
    first, second, *_ = why()
    assert (first["name"], second["kind"]) == ("step", "run")


def test_no_tiny_outlier_follows_a_long_stall():
    need_root()
    Path("stall.c").write_text("""#include <unistd.h>
        __attribute__((noipa)) void step(int n) { for (volatile int i = 0; i < n; i++); }
        __attribute__((noipa)) void stall(void) { sleep(1); }
        int main(void) { for (int i = 0; i < 20; i++) step(i == 5 ? 9999 : 0); stall(); }""")
    weft("record", build(Path("stall.c").resolve()))
    answers = why()
    assert answers[0]["name"] == "stall" and min(one["dur"] for one in answers) >= 10e6


def test_a_calls_stacks_are_whole_after_a_frame_around_it_has_ended():
    """A span ends here. The budget does the same to a caller that it drops."""
    need_root()
    Path("shifts.c").write_text("""#include <unistd.h>
        #include <weft.h>
        __attribute__((noipa)) int rest(void) { return usleep(100000) + 1; }
        __attribute__((noipa)) int handle(weft_span span) { WEFT_END(span); return rest() + 1; }
        int main(void) { return handle(WEFT_BEGIN(WEFT_INFO, "app", "around")) - 2; }""")
    weft("record", "-P", ".", build(Path("shifts.c").resolve(), "-O1", *STATIC))
    wait = next(one for one in why("handle")[0]["evidence"] if one["part"] == "sleep")
    assert wait["stack"] == ["usleep", "rest", "handle"]


def test_the_time_in_a_syscall_names_its_file():
    need_root()
    weft("record", "dd", "if=/dev/zero", "of=spilled", "bs=1M", "count=20")
    evidence = why("--critical-path")[0]["evidence"]
    found = {one.get("file") for one in evidence if one["part"] == "cpu"}
    assert str(Path("spilled").resolve()) in found


LOCKED = """import sqlite3, subprocess, sys, time
holder = sqlite3.connect("shop.db")
holder.execute("begin exclusive")
wait = "import sqlite3; print(flush=True); sqlite3.connect('shop.db', 60).execute('vacuum')"
waiter = subprocess.Popen([sys.executable, "-c", wait], stdout=subprocess.PIPE)
waiter.stdout.readline()
print(waiter.pid)
time.sleep(1)
holder.commit()
waiter.wait()
"""


def test_sleeps_between_tries_are_a_wait_for_the_files_lock():
    need_root()
    pid = weft("record", DEBIAN, "-c", LOCKED).stdout.strip()
    evidence = why(f"thread:{pid}")[0]["evidence"]
    locked = [one for one in evidence if one.get("file") == str(Path("shop.db").resolve())]
    assert sum(one["dur"] for one in locked if one["part"] == "lock") > 0.4e9


def test_a_loop_that_waits_for_its_worker_does_not_wait_for_the_network():
    need_root()
    script = "import asyncio, time; asyncio.run(asyncio.to_thread(time.sleep, 1))"
    weft("record", DEBIAN, "-c", script)
    ((pid,),) = sql("select min(pid) from threads")
    parts = why(f"thread:{pid}")[0]["parts"]
    assert parts["lock"] > 0.8e9 and parts["network"] < 0.1e9


def test_gos_collector_is_named_where_it_had_the_cpu(monkeypatch):
    need_root()
    monkeypatch.setenv("GOMAXPROCS", "1")
    weft("record", "--overhead", "none", go_program("garbage"))
    ((tid,),) = sql("select tid from threads where comm = 'goroutine 1'")
    remarks = [one.get("remark") for one in why(f"thread:{tid}")[0]["evidence"]]
    assert "Go's garbage collector had the CPU" in remarks


LATE_THREAD = """#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static volatile int goes;
static void *spin(void *unused) {
    while (!goes) usleep(50000);
    for (volatile long i = 0; i < 40000000; i++);
    return unused;
}
int main(void) {
    pthread_t threads[12];
    puts("ready"), fflush(stdout), getchar();
    for (int i = 0; i < 12; i++) pthread_create(&threads[i], 0, spin, 0), usleep(15000);
    getchar(), goes = 1;
    for (int i = 0; i < 12; i++) pthread_join(threads[i], 0);
}
"""


def test_threads_that_begin_while_weft_starts_are_sampled(start):
    need_root()
    Path("late.c").write_text(LATE_THREAD)
    program = start(build(Path("late.c").resolve(), "-pthread"))
    program.stdout.readline()
    recorder = start(WEFT, "record", "-p", program.pid)
    print(file=program.stdin, flush=True)
    assert recorder.stderr.readline() == "weft: recording\n"
    print(file=program.stdin, flush=True)
    assert recorder.wait() == 0
    query = f"select count(distinct tid) from samples where tid != {program.pid}"
    assert sql(query) == [(12,)]
