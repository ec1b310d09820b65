"""The tui in a real terminal, beside uftrace's and beside weft's own views."""

import os
import re
import shlex
import signal
import time
from pathlib import Path

import pytest
from harness import TIMEOUT_S, WEFT, build, need_tools, one_line_error, record, run, weft

CURSOR = re.compile(r"\x1b\[(?:\d+;)*7m")
CODES = re.compile(r"\x1b\[[\d;]*m")


def tmux(*words):
    environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "SHELL": "/bin/sh"}
    return run("tmux", "-u", "-S", "socket", "-f", "/dev/null", *words, env=environment).stdout


def eventually(check):
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        try:
            return check()
        except (AssertionError, FileNotFoundError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.01)


class Terminal:
    def __init__(self, command, width, height):
        self.name = tmux("new", "-dP", "-x", width, "-y", height, command).strip()

    def press(self, *keys):
        tmux("send-keys", "-t", self.name, *keys)
        return self

    def lines(self):
        """The cursor's line ends with ' <'."""
        lines = tmux("capture-pane", "-pe", "-t", self.name).splitlines()
        return [CODES.sub("", line).rstrip() + " <" * bool(CURSOR.search(line)) for line in lines]

    def body(self):
        return "\n".join(self.lines()[1:-1]).rstrip()

    def shows(self, *patterns, without=None):
        def check():
            text = "\n".join(self.lines())
            assert all(re.search(pattern, text, re.M) for pattern in patterns), text
            assert not without or not re.search(without, text), text

        eventually(check)
        return self

    def state(self):
        flags = "#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}"
        return tmux("display", "-p", "-t", self.name, flags).strip()


@pytest.fixture
def terminal():
    need_tools("tmux")

    def open_terminal(*words, tool=(WEFT, "tui"), width=100, height=50):
        return Terminal("exec " + shlex.join(map(str, [*tool, *words])), width, height)

    yield open_terminal
    run("tmux", "-S", "socket", "kill-server", status=None)


@pytest.fixture
def program():
    return build("scripted.c", "-pg", "-g")


def check_same(ours, theirs, keys):
    """Each key must change the screen, so that it is known to have been taken."""
    before = None

    def check():
        lines = theirs.lines()
        assert lines[-1].startswith("uftrace") and " <" in "".join(lines), key
        assert lines[:-1] != before, key
        assert ours.lines()[1:-1] == lines[1:-1], key
        return lines[:-1]

    for key in [None, *keys]:
        for each in (ours, theirs) if key else ():
            each.press(*key.split("+"))
        before = eventually(check)


@pytest.mark.parametrize(
    "options, keys",
    [
        ("", "End u u Enter Home l Home+E+End k+k+k+k+k+k n p u E l"),
        ("-F main", "C e E /+l+e+a+Enter > < g"),
        ("-f +self -F twice", "j g j j j G r s s R+j g End"),
        ("--report -f total,self-max,call -s call", "j j s End Home g G"),
    ],
)
def test_the_same_screens_as_uftrace(options, keys, terminal, program):
    need_tools("uftrace")
    run("uftrace", "record", "--no-event", program)
    ours, theirs = (terminal(*options.split(), tool=[tool, "tui"]) for tool in (WEFT, "uftrace"))
    check_same(ours, theirs, keys.split())


def figures(text):
    """Each line without the tree's drawing."""
    lines = (re.sub(r"[├└│─|]|\+-| <$", " ", line).split() for line in text.splitlines())
    return [line for line in lines if line and line != [":"]]


def check_figures(screen, text):
    def check():
        assert figures(screen.body()) == figures(text)

    eventually(check)


def test_the_figures_are_those_of_graph_report_and_info(terminal):
    need_tools("sqlite3")
    weft("record", "sqlite3", ":memory:", "select length(randomblob(30000000))")
    screen = terminal("-f", "all", "-t", "20us", width=400, height=900)
    check_figures(screen, weft("graph", "-f", "all", "-t", "20us").stdout.split("FUNCTION\n")[1])
    screen = terminal("--report", "-f", "all", "-s", "self", width=400, height=900)
    check_figures(screen, weft("report", "-f", "all", "-s", "self").stdout.split("=\n")[1])
    check_figures(screen.press("I"), weft("info").stdout)


def test_backtraces_fields_search_and_help(terminal, program):
    record(program, 2, status=7)
    screen = terminal("-N", "fork").shows(r"\(1\) scripted <")
    screen.press("C", "/", "u", "s", "x", "BSpace", "l", "Enter")
    screen.shows(r"\(2\) usleep <", '2 matches for "usl"').press("N").shows(r"\(1\) usleep <")
    screen.press("Escape").shows("h for help").press("u", "g")
    screen.shows(r"for 'nap' === <", r"├─\(2\) nap\n.*▶\(2\) twice$", r"└─\(1\) nap\n.*\(1\) main$")
    callees = weft("graph", "nap", "-f", "total,total-max").stdout.split("FUNCTION\n")[1]
    screen.press("f").shows(r"\[x\] total", r"\[ \] self").press(*"jjjj", "Space", "Enter")
    screen.shows("TOTAL TIME +TOTAL MAX : FUNCTION", without=r"\[x\]")
    assert figures(screen.body().split("Call Graph ==========")[1]) == figures(callees)
    screen.press("End", "r").shows(r" 3  usleep <")
    screen.press("f", "Space", "j", "j", "j", "Space", "Enter").shows(r"^ +\*TOTAL MAX", "usleep <")
    longest = weft("report", "-f", "total-max,self,call", "-s", "total-max", "-N", "fork").stdout
    check_figures(screen, longest.split("=\n")[1])
    screen.press("f", "Space", "q", "?").shows("this help", r"^ +\*TOTAL MAX")
    screen.press("q").shows("usleep <", without="this help")


def test_the_graph_of_one_process(terminal, program):
    record(program, 1, status=7)
    child = re.findall(r"(\d+)\(scripted\)", weft("info").stdout)[1]
    screen = terminal().shows("twice", "in_child").press("S").shows(f"process {child}: scripted")
    screen.press("j", "j", "Enter").shows(f"graph of process {child}", "in_child", without="twice")
    check_figures(screen, weft("graph", "--tid", child).stdout.split("FUNCTION\n")[1])
    screen.press("R", "/", "t", "w", "i", "Enter", "g").shows("has no such call")
    screen.press("S", "Home", "Enter").shows(r"\(1\) twice", r"\(1\) in_child")


def test_each_program_has_its_graph(terminal, program):
    record("-F", "^(main|nap|execvp)$", "env", program)
    last, first = (part.split("\n\n")[0] for part in weft("graph").stdout.split("FUNCTION\n")[1:])
    screen = terminal().shows("^ G .*session #1: scripted <", "^   .*session #2: env$")
    check_figures(screen.press("Down", "Enter"), first)
    screen.press("R", "/", "n", "a", "p", "Enter", "g").shows(r"\(3\) nap", "of session #1")
    check_figures(screen.press("G"), last)
    screen.press("S").shows("^ G .*session #1")


def test_deep_graphs_in_small_terminals(terminal, program):
    record(program, 60, status=7)
    screen = terminal("-F", "nest", "-D", 100, width=60, height=12).shows("nest")
    screen.press(*"j" * 60).shows(r"us :.*─\(1\) nest <")
    for width, height in (1, 1), (3, 2), (20, 5):
        tmux("resize-window", "-t", screen.name, "-x", width, "-y", height)
        screen.press("h", "x", "f", "j", "q", "/", "n", "Enter", "NPage", "z", "I", "S", "R", "G")
    screen.press("Home", "j").shows(r"\(1\) nest <")
    tmux("resize-window", "-t", screen.name, "-x", 120, "-y", 40)
    screen.press("Home").shows(r"\A  TOTAL TIME : FUNCTION\n.*\(1\) scripted <", r"^.{118}0%\Z")


def test_wide_and_hostile_names(terminal):
    text = "void W(void) {} void e(void) {} int main() { W(); e(); }"
    Path("names.c").write_text(text.replace("W", "漢字" * 6))
    run("gcc", "-pg", "names.c", "-o", "names")
    run("objcopy", "--redefine-sym", "e=e\x1b[2J\x1b]0;x\a%s\n\u202e", "names", "\x1b[7mp")
    record("-F", "main", "./\x1b[7mp")
    hostile = re.escape(r"e\x1b[2J\x1b]0;x\x07%s\n\xe2\x80\xae")
    screen = terminal().shows("(漢字){6}$", hostile, re.escape(r"(1) \x1b[7mp <"))
    screen.press("/", "字", "Enter").shows("字 <", '1 match for "字"')
    terminal(width=41).shows(r"├─\(1\) (漢字){4}漢\n +:  │\n")
    terminal(tool=["env", "LC_ALL=C", WEFT, "tui"]).shows(r"\+-\(1\) \\xe6\\xbc\\xa2", hostile)


def test_the_editor_gets_the_source_and_the_terminal(terminal):
    source = Path("it's $(touch pwned).c")
    source.write_text("\n\nint main() {}\n")
    run("gcc", "-pg", "-g", source, "-o", "program")
    record("--srcline", "-F", "main", "./program")
    Path("vi").write_text('#!/bin/sh\nprintf "[%s]" "$@"; echo editing >&2; read -r line\n')
    Path("vi").chmod(0o755)
    screen = terminal(tool=["env", "EDITOR=./vi -n", WEFT, "tui"]).shows("main")
    screen.press("O").shows("the source is not known").press("j").shows(r"\.c \[line:3\]")
    screen.press("O").shows(rf"^\[-n\]\[\+3\]\[.*/{re.escape(source.name)}\]editing")
    screen.press("Enter").shows("main <").press("Up").shows("program <")
    source.unlink()
    screen.press("j", "O").shows("cannot open .* no such file")
    assert not Path("pwned").exists()


@pytest.mark.parametrize("ending, status", [("q", 0), ("C-c", 130), (signal.SIGTERM, 143)])
def test_the_terminal_is_restored(ending, status, terminal, program):
    """This shell has job control, and leaves the terminal's modes to the programs. Of the 43
    calls that nest(20) comes to, 7 lie within five levels."""
    record("--max-stack", 5, program, 20, status=7)
    shell = terminal(tool=["env", "PS1=ready>", "dash", "-i"]).shows("^ready>")
    before = shell.state()

    def check_restored(name):
        shell.shows(r"^ready>\n*\Z", without="FUNCTION")
        shell.press(f"echo {name} $?; stty -g | cmp - modes && echo {name} is sane", "Enter")
        assert shell.shows(f"^{name} is sane").state() == before

    shell.press(f"stty -g >modes; sh -c 'echo $$ >pid; exec {WEFT} tui'", "Enter")
    assert shell.shows("scripted <", r"LOSSES \(I\)").state() != before
    shell.press("C-z")
    check_restored("stopped")
    shell.press("fg", "Enter").shows("scripted <").press("I").shows("# lost +: 36 calls")
    shell.press("R", "Down").shows("FUNCTION\n.*\n.* <")
    if isinstance(ending, str):
        shell.press(ending)
    else:
        os.kill(int(Path("pid").read_text()), ending)
    check_restored("ended")
    shell.shows(f"^ended {status}$", "weft: lost 36 calls" if ending == "q" else "")


def test_it_ends_when_its_terminal_does(terminal, program):
    record(program)
    command = f"trap '' HUP; cat weft.data | {WEFT} tui -d -; echo $? >status"
    terminal(tool=["sh", "-c", command]).shows("scripted <").press("/").shows("Search")
    tmux("kill-server")

    def check():
        assert Path("status").read_text() == "0\n"

    eventually(check)


def test_errors(terminal, program):
    record(program)
    one_line_error(weft("tui", status=1), "needs a terminal")
    one_line_error(weft("tui", "-f", "call", status=2), "'call'", "total, self")
    one_line_error(weft("tui", "--report", "-s", "no", status=2), "--sort")
    command = f"for t in no-such dumb; do TERM=$t {WEFT} tui; echo $?; done; {WEFT} tui -d no; cat"
    screen = terminal(tool=["sh", "-c", command], width=200)
    screen.shows("unknown type 'no-such'.*\n1$", "type 'dumb'.*\n1$", "^weft: cannot read no")
