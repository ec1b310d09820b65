"""Under the default budget, a child is patched only once that is worth its cost."""

import os
import shutil
from pathlib import Path

import pytest
from harness import WEFT, build, lost, need_root, need_tools, patches, record, run, weft
from why_harness import sql

LOOP = "for i in $(seq 60); do ./hot 0; done; true"
# It runs until it finds weft's arena among its mappings, and then makes calls.
UNTIL_ATTACHED = """import os, time
while "memfd:weft" not in open("/proc/self/maps").read(): time.sleep(0.02)
for _ in range(5): os.getppid()"""


def mains():
    return sql("select count(*) from calls where name = 'work'")[0][0]


def test_a_few_small_children_are_patched_and_the_rest_are_counted():
    build("hot.c", "-O1", "-pthread")
    result = record("sh", "-c", LOOP)
    assert result.stdout == run("sh", "-c", LOOP).stdout
    unpatched = lost("short processes' calls") + lost("processes' first calls")
    assert 10 <= mains() < 60 <= mains() + unpatched


@pytest.mark.parametrize("flags, words", [(["-pg"], []), ([], ["--overhead", "none"])])
def test_asking_for_calls_patches_every_child(flags, words):
    build("hot.c", "-O1", "-pthread", *flags)
    record(*words, "sh", "-c", LOOP)
    assert mains() == 60 and sql("select * from losses") == []


def test_a_compiler_is_not_planned_but_its_syscalls_are_recorded():
    need_root()
    Path("one.c").write_text("int one(void) { return 1; }\n")
    weft("record", "gcc", "-c", "one.c")
    assert Path("one.o").exists() and "cc1" not in patches()[0]
    assert sql("select count(*) > 0 from syscalls where comm = 'cc1'") == [(1,)]
    assert lost("short processes' calls") + lost("processes' first calls") >= 1


def test_the_named_program_is_patched_after_its_own_exec():
    record("env", "/usr/bin/python3", "-c", "import os; os.getppid()")
    assert sql("select count(*) from calls where name = 'getppid'") == [(1,)]


@pytest.mark.parametrize("script", ['"$@"; true', '"$@" &', 'bash -c \'"$@" &\' bash "$@"; true'])
def test_a_long_child_is_attached_to_even_after_its_parent_has_ended(script):
    need_root()
    python = "/usr/bin/python3", "-c", UNTIL_ATTACHED
    weft("record", "--interpreter-frames", "sh", "-c", script, "sh", *python)
    query = "select count(*) from calls where name = 'getppid' and comm = 'python3'"
    assert sql(query) == [(5,)] and lost("processes' first calls") >= 1


def plans():
    return sorted(Path("cache/weft/plans").iterdir())


def record_lua(program="lua5.4"):
    environment = {**os.environ, "XDG_CACHE_HOME": str(Path("cache").resolve())}
    record("-P", ".", program, "-e", "print(#string.rep('a', 9))", env=environment)
    query = "select count(distinct name) from calls where name like 'lua\\_%' escape '\\'"
    return patches(), sql(query)


@pytest.fixture
def cold():
    need_tools("lua5.4")
    return record_lua()


def test_a_cached_plan_gives_the_same_patches_and_is_private(cold):
    made = {path: path.stat().st_ino for path in plans()}
    build_id = run("readelf", "-n", shutil.which("lua5.4")).stdout.split("Build ID: ")[1].split()[0]
    assert [path for path in made if path.name.startswith(build_id)]
    assert record_lua() == cold
    assert {path: path.stat().st_ino for path in plans()} == made
    assert {path.stat().st_mode & 0o777 for path in made} == {0o600}
    assert Path("cache/weft/plans").stat().st_mode & 0o777 == 0o700


def test_a_damaged_plan_is_made_again(cold):
    for i, path in enumerate(plans()):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data if i else data[:100])
    assert record_lua() == cold


def test_a_cache_that_others_can_write_is_not_used(cold):
    for path in plans():
        path.unlink()
    Path("cache/weft/plans").chmod(0o777)
    assert record_lua() == cold and plans() == []


def test_another_file_with_the_same_build_id_gets_its_own_plan(cold):
    before = plans()
    run("objcopy", "--add-symbol", "planted=.text:0,function", shutil.which("lua5.4"), "lua5.4")
    record_lua("./lua5.4")
    (added,) = set(plans()) - set(before)
    assert added.name.split("-")[0] in {path.name.split("-")[0] for path in before}


@pytest.mark.parametrize("flags, is_cached", [((), True), (("-pg",), False)])
def test_a_large_librarys_plan_is_cached_unless_it_lists_functions(flags, is_cached):
    Path("large.c").write_text('asm(".text; .skip 17 << 20"); int large(void) { return 7; }')
    Path("user.c").write_text("int large(void); int main(void) { return large() - 7; }")
    run("gcc", "-shared", "-fPIC", "-Wl,--build-id=0xabcd0123", *flags, "large.c", "-o", "large.so")
    run("gcc", "user.c", "./large.so", "-o", "user")
    environment = {**os.environ, "XDG_CACHE_HOME": str(Path("cache").resolve())}
    for _ in range(2):
        record("./user", env=environment)
        assert sql("select count(*) > 0 from calls where name = 'large'") == [(1,)]
        assert any(path.name.startswith("abcd0123-") for path in plans()) == is_cached


def test_the_cache_is_bounded_and_drops_the_oldest(cold):
    plans()[0].unlink()
    for name, used_s in ("old", 1000), ("newer", 2000):
        with open(f"cache/weft/plans/{name}", "wb") as file:
            file.truncate(200 << 20)
        os.utime(file.name, (used_s, used_s))
    record_lua()
    assert {"old", "newer"} & {path.name for path in plans()} == {"newer"}


def test_no_cache_is_needed():
    need_root()
    need_tools("lua5.4")
    Path("home").mkdir()
    shutil.copy(WEFT, "weft")
    user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path("home").resolve())}
    run(*user, "./weft", "record", "lua5.4", "-e", "x = 1", env=environment)
    assert not list(Path("home").iterdir()) and sql("select count(*) > 0 from calls") == [(1,)]
