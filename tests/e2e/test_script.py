"""Scripts written for uftrace, with uftrace and planted values as the judges."""

import os
import re
from pathlib import Path
from uftrace_layout import is_newer

import pytest
from harness import (
    EVERY_CALL,
    ROOT,
    WEFT,
    build,
    counts,
    info,
    need_root,
    need_tools,
    one_line_error,
    record,
    replay,
    run,
    wait_until,
    weft,
)

ECHOES = {
    "py": """
def echo(kind):
    def callback(ctx):
        assert type(ctx.pop("address")) is int
        print(kind, ctx)
    return callback
uftrace_entry, uftrace_exit, uftrace_event = echo("entry"), echo("exit"), echo("event")
def uftrace_begin(ctx):
    print("begin", __name__, list(ctx), ctx["record"], ctx["cmds"])
def uftrace_end():
    print("end")
""",
    "lua": """
function text(value)
    if type(value) ~= "table" then return type(value) .. ":" .. tostring(value) end
    local items = {}
    for key, item in pairs(value) do
        table.insert(items, key .. "=" .. ((key == "address" or key == "version") and type(item)
                                           or text(item)))
    end
    table.sort(items)
    return "{" .. table.concat(items, " ") .. "}"
end
for _, kind in ipairs({"begin", "entry", "exit", "event", "end"}) do
    _G["uftrace_" .. kind] = function(ctx) print(kind, text(ctx)) end
end
""",
}
COMMENTS = {"py": "#", "lua": "--"}
SPECS = """-A numbers@arg1,arg2/i32,arg3/u,fparg1 -R numbers@retval -A whole -R texts@retval/s
    -A texts@arg1/s,arg2/s,arg3/s,arg4/c""".split()
each_language = pytest.mark.parametrize("language", ECHOES)


def script(language, text, name="s"):
    Path(f"{name}.{language}").write_text(text)
    return "-S", f"{name}.{language}"


@pytest.fixture
def program():
    return build("scripted.c", "-pg", "-g")


def timeless(text):
    return re.sub(r"((?:timestamp|duration|tid)(?:': |=number:))[\d.e+-]+", r"\1", text)


@each_language
def test_the_same_calls_as_uftrace_on_its_recording(language, program):
    need_tools("uftrace")
    run("uftrace", "record", "--no-event", *SPECS, program)
    chosen = {"py": '["^n.p$", "lea", "texts"]', "lua": '{"^n.p$", "lea", "texts"}'}[language]
    for funcs, options in [
        ("", ""),
        ("", "-F twice -N usleep"),
        ("", "-D 2 -H twice --no-args"),
        ("", "-t 1ms --no-libcall"),
        ("", "-C leaf some words"),
        (chosen, ""),
        (chosen.replace("^n.p$", "n?p"), "--match glob"),
    ]:
        words = script(language, ECHOES[language] + f"UFTRACE_FUNCS = {funcs}" * bool(funcs))
        ours, theirs = (run(tool, "script", *words, *options.split()) for tool in (WEFT, "uftrace"))
        assert ours.stdout == theirs.stdout and "nap" in ours.stdout and not ours.stderr, options


@each_language
def test_the_same_events_as_uftrace(language, program):
    """The sizes are left out, since uftrace gives a fall as a number near 2^64."""
    need_tools("uftrace")
    need_root()
    run("uftrace", "record", "-T", "nap@read=proc/statm", program)
    chosen = {"py": "['nap']", "lua": "{'nap'}"}[language]
    words = script(language, f"{ECHOES[language]}UFTRACE_FUNCS = {chosen}")
    ours, theirs = (run(tool, "script", *words).stdout for tool in (WEFT, "uftrace"))
    ours, theirs = (re.sub(r"=-?\d+KB", "=KB", timeless(text)) for text in (ours, theirs))
    assert ours == theirs and "linux:sched-in" in ours and "diff:proc/statm" in ours


@each_language
def test_recording_with_a_script_that_has_its_own_options(language, program):
    need_tools("uftrace")
    options = f"{COMMENTS[language]} uftrace-option: -F main {' '.join(SPECS)}\n"
    if is_newer():
        # While it records, uftrace 0.17 gives a script no floating-point argument.
        options = options.replace(",fparg1", "")
    words = script(language, options + ECHOES[language])
    ours, theirs = (run(tool, "record", *words, program).stdout for tool in (WEFT, "uftrace"))
    assert timeless(ours) == timeless(theirs) and "result" in ours
    ours, theirs = (
        run(tool, "script", "--no-event", *words, "--record", program).stdout
        for tool in (WEFT, "uftrace")
    )
    assert timeless(ours) == timeless(theirs) and "result" in ours


def test_values_by_their_declared_types(program):
    text = """
def uftrace_entry(ctx):
    print(ascii(ctx["args"]))
def uftrace_exit(ctx):
    print(ctx.get("retval"))
UFTRACE_FUNCS = ["numbers", "texts", "whole"]"""
    assert record("-a", "--srcline", *script("py", text), program).stdout.splitlines() == [
        f"({2**64 - 1}, -2, 3, 2.5)",
        f"{2**64 - 3}",
        r"('h\xe9\n', 'NULL', '<invalid value>', 'q')",
        "result",
        "('struct: pair{}',)",
        "None",
    ]


def test_live_runs_the_program_then_the_script_then_the_replay(program):
    words = script("lua", "function uftrace_exit(ctx) print(ctx.name) end")
    lines = weft("--no-event", "-F", "in_child", *words, program, 1, status=7).stdout.splitlines()
    assert lines[:3] == ["the program's own output", "leaf", "in_child"]
    assert lines[3].startswith("# DURATION") and "in_child() {" in lines[4]


def test_the_program_inherits_nothing_from_the_script():
    text = "import os\nos.environ['PLANTED'] = '1'\nos.chdir('/')\nos.umask(0o777)\nos.pipe()"
    command = "sh", "-c", "env; pwd; umask; ls /proc/$$/fd; grep Sig[BI] /proc/self/status"
    plain = {"PATH": os.environ["PATH"]}
    traced = record(*script("py", text), *command, env=plain)
    assert traced.stdout == run(*command, env=plain).stdout


def test_syscalls_are_events_only_with_k(program):
    need_root()
    weft("record", program)
    words = script("py", "def uftrace_event(ctx): print(ctx['name'], ctx['args'])")
    usual, every = (weft("script", *words, "-F", "nap", *more).stdout for more in ([], ["-k"]))
    assert usual.count("linux:sched-in") >= 1 and "syscall" not in usual
    assert len(re.findall(r"syscall:clock_nanosleep .*tv_nsec: 2000000.* result=0", every)) == 3


@pytest.mark.parametrize("case", ["cases/jumps.c", "cases/contexts.c", "cases/exceptions.cc"])
def test_entries_and_exits_pair_up_across_jumps_and_stacks(case):
    record(build(case, "-pg"))
    text = """
stacks = {}
def uftrace_entry(ctx):
    stack = stacks.setdefault(ctx["tid"], [])
    assert ctx["depth"] == len(stack)
    stack.append(ctx["name"])
def uftrace_exit(ctx):
    assert stacks[ctx["tid"]].pop() == ctx["name"]
    print(ctx["name"])"""
    assert weft("script", *script("py", text)).stdout.endswith("main\n")


FAULTS = [
    ("py", "x = 1\ndef (", "s.py:2: SyntaxError"),
    ("py", "\nimport no_such", "s.py:2 in <module>: ModuleNotFoundError"),
    (
        "py",
        "def f(): {}['\\x1b[m']\ndef uftrace_exit(ctx):\n    f()\ndef uftrace_end(): print(1)",
        r"s.py:1 in f, from s.py:3 in uftrace_exit: KeyError: '\x1b[m'",
    ),
    ("py", "def uftrace_entry(): pass", "s.py: TypeError: uftrace_entry() takes 0"),
    ("py", "UFTRACE_FUNCS = 'main'", "UFTRACE_FUNCS must be a list of strings"),
    ("py", "UFTRACE_FUNCS = ['a(*']", "in the UFTRACE_FUNCS of s.py"),
    ("lua", "x = 1\nfunction (", "s.lua:2:"),
    ("lua", "function uftrace_entry(ctx)\nreturn ctx.no.such end", "at s.lua:2: attempt to index"),
    ("lua", "\nfunction uftrace_end() error({}) end", "s.lua:2: an error that is not a string"),
    ("lua", "UFTRACE_FUNCS = {1}", "must be a list of strings"),
    ("rb", "", "must end in .py or .lua"),
]


def test_a_fault_is_shown_with_its_place(program):
    record(program)
    for language, text, phrase in FAULTS:
        one_line_error(weft("script", *script(language, text), status=1), phrase)
    one_line_error(weft("script", "-S", "missing.py", status=1), "missing.py", "no such file")
    one_line_error(weft("script", status=2), "-S")
    assert "s.PY defines no callback" in weft("script", *script("PY", "")).stderr


@each_language
def test_a_faulty_script_stops_the_program_from_running(language):
    mark = f"{COMMENTS[language]} uftrace-option:"
    for text, more, phrase in [
        ("\n(((", [], f"s.{language}:2"),
        (f"{mark} --no-such", [], f"uftrace-option of s.{language}: unknown option --no-such"),
        (f"{mark} -F main stray", [], "'stray' is not an option"),
        ("", ["--rotate", "10M"], "--rotate with -S"),
    ]:
        result = record(*more, *script(language, text), "touch", "ran", status=None)
        one_line_error(result, phrase)
    assert os.listdir() == [f"s.{language}"]


@each_language
def test_losses_are_told_even_if_the_script_exits(language, program):
    told = record("--max-stack", 5, program, 20, status=7).stderr
    assert "lost" in told
    text = {
        "py": "import sys\ndef uftrace_entry(ctx): print('once'); sys.exit(3)",
        "lua": "function uftrace_entry(ctx) print('once') os.exit(3) end",
    }[language]
    result = weft("script", *script(language, text), status=3)
    assert (result.stdout, result.stderr) == ("once\n", told)
    words = script(language, ECHOES[language])
    assert weft("script", *words).stderr == told
    assert record("--max-stack", 5, *words, program, 20, status=7).stderr == told


def test_functions_that_the_budget_dropped_are_told():
    Path("hot.c").write_text("void hot(void) {} int main() { for (int i = 3e7; i--;) hot(); }")
    record(build(Path("hot.c").resolve()))
    assert "hot" in info()["dropped"]
    for name, is_told in ("hot", True), ("main", False):
        words = script("lua", f"UFTRACE_FUNCS = {{'{name}'}} function uftrace_end() end")
        assert ("later calls of 1 function" in weft("script", *words).stderr) == is_told


@each_language
def test_output_that_cannot_be_written_is_a_failure(language, program):
    record(program)
    words = " ".join(script(language, "print(1)"))
    result = run("env", "-i", "sh", "-c", f"{WEFT} script {words} >/dev/full", status=1)
    assert f"cannot write the output of s.{language}" in result.stderr


def test_a_python_script_imports_its_neighbours_and_keeps_its_files(program):
    record(program)
    Path("in").mkdir()
    Path("in/beside.py").write_text("import decimal\nN = decimal.Decimal(4)")
    text = "import beside\nout = open('out', 'w')\ndef uftrace_begin(): out.write(str(beside.N))"
    weft("script", *script("py", text, name="in/a.b"))
    assert Path("out").read_text() == "4"


def test_an_interpreter_is_loaded_only_for_its_script_and_a_missing_one_is_named(program):
    need_root()
    assert not re.search("python|lua|curses|tinfo", run("ldd", WEFT).stdout)
    record(program)
    hide = "for f in /usr/lib/*/lib$0; do mount --bind /dev/null $f; done; exec $@"
    for files, language, package in [
        ("python3*.so.1.0", "py", "install libpython3."),
        ("luajit-5.1.so.2", "lua", "install libluajit-5.1-2"),
    ]:
        words = WEFT, "script", *script(language, "")
        one_line_error(run("unshare", "-m", "sh", "-c", hide, files, *words, status=1), package)


def test_a_pager_gets_the_output_and_ctrl_c_still_ends_the_script(program, start):
    record(program)
    text = "print('first', flush=True)\nopen('began', 'w').close()\nwhile True: pass"
    script("py", text)
    pager = "trap '' INT; cat >paged; touch ended"
    command = f"exec {WEFT} script -S s.py"
    session = start("script", "-qec", command, "/dev/null", env={**os.environ, "PAGER": pager})
    wait_until(lambda: Path("began").exists() and Path("paged").exists(), "the script runs")
    session.stdin.write("\x03")
    session.stdin.flush()
    assert session.wait(120) == 130
    assert Path("paged").read_text() == "first\n" and Path("ended").exists()


def test_the_callers_example_names_the_programs_own_functions():
    Path("a.c").write_text(
        "void *malloc(unsigned long); void grab() { malloc(12345); } int main() { grab(); }"
    )
    run("gcc", "a.c", "-o", "grabs")
    shown = weft("script", "-S", ROOT / "examples/scripts/callers.py", "--record", "./grabs").stdout
    assert shown.splitlines()[1].split() == ["12345", "1", "grab"]


def test_the_examples_on_sqlite():
    need_tools("sqlite3")
    examples = ROOT / "examples" / "scripts"
    query = "sqlite3", ":memory:", "select length(randomblob(5000000))"
    lines = record(*EVERY_CALL, "-S", examples / "callers.py", *query).stdout.splitlines()
    rows = [line.split() for line in lines[2:]]
    assert lines[0] == "5000000" and int(rows[0][0]) >= 5000000
    assert 0 < sum(int(row[1]) for row in rows) <= counts()["malloc"]
    slowest = weft("script", "-S", examples / "slowest.lua").stdout
    longest_ns = max(line.duration_ns or 0 for line in replay())
    assert slowest.count("\n") == 10
    assert float(slowest.split()[0]) == pytest.approx(longest_ns / 1e6, abs=0.002, rel=0.001)
