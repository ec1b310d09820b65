"""Installed copies of weft, their man pages and completions, and the README's commands."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest
from harness import NOBODY, ROOT, WEFT, build, need, need_root, need_tools, parse_report, run, weft


def commands():
    return re.findall(r"^  ([\w-]+) ", weft("--help").stdout, re.MULTILINE)


def check_installed(prefix, zsh_directory):
    """Runs its main job from another directory, as root and as nobody."""
    binary = prefix / "bin" / "weft"
    program = build("tree.c", "-O1")
    for number, user in enumerate([[], NOBODY] if os.geteuid() == 0 else [[]]):
        path = Path(f"{prefix.parent.name}-{number}.weft").resolve()
        run(*user, binary, "record", "-d", path, program, cwd="/")
        assert parse_report(run(*user, binary, "report", "-d", path).stdout)["branch"].calls == 3
        assert "slow took" in run(*user, binary, "why", "-d", path, "slow").stdout
    command = [binary, "view", "--no-open", "-d", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            link = viewer.stdout.readline().strip()
            assert b"<canvas" in urlopen(link).read()
            assert b"tree" in urlopen(f"{link}overview").read()
        finally:
            viewer.terminate()
    for name in ["weft", *(f"weft-{command}" for command in commands())]:
        assert list((prefix / "share/man/man1").glob(f"{name}.1*")), name
    for path in (
        "share/bash-completion/completions/weft.bash",
        f"share/zsh/{zsh_directory}/_weft",
        "share/doc/weft/docs/usage.md",
    ):
        assert (prefix / path).exists()
    library = next(prefix.rglob("libweft.so.1")).parent
    flags = [f"-I{prefix}/include", f"-L{library}", "-lweft", f"-Wl,-rpath,{library}"]
    run(binary, "record", "--no-event", build("spans.c", *flags), "kinds")
    assert "span:labelled" in run(binary, "report").stdout


@pytest.mark.slow
def test_a_clone_gives_a_package_and_an_install_that_outlive_it():
    need_tools("git", "dh")
    need((ROOT / ".git").exists(), "needs a git checkout")
    run("git", "-c", f"safe.directory={ROOT}/.git", "clone", "-q", f"file://{ROOT}", "clone")
    # Debug information, -O2 and the unit tests would triple the time.
    options = {"DEB_BUILD_OPTIONS": "nocheck parallel=2", "DEB_CFLAGS_APPEND": "-g0 -O1"}
    run("clone/scripts/package", env={**os.environ, **options}, timeout=900)
    (package,) = Path("clone/build").glob("weft_*.deb")
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert "libbpf1" in depends and "libzydis" in depends
    run("dpkg-deb", "-x", package, "packaged")
    (built,) = Path("clone/build/package/weft").glob("obj-*")
    run("meson", "install", "-C", built, "--no-rebuild", "--destdir", Path("installed").resolve())
    shutil.rmtree("clone")
    for root in "packaged", "installed":
        check_installed(Path(root, "usr").resolve(), "vendor-completions")


def test_the_help_is_grouped_by_job_with_the_common_entries_first():
    assert commands()[0] == "why" and len(set(commands())) == len(commands())
    groups = re.findall(r"^(\S.*):\n((?:  .*\n)+)", weft("record", "--help").stdout, re.MULTILINE)
    title_of = {word: title for title, rows in groups[1:] for word in re.findall(r"--\S+=", rows)}
    assert [title for title, _ in groups[:3]] == ["Examples", "Options", title_of["--pid="]]
    assert title_of["--filter="] == title_of["--depth="] != title_of["--flight="]
    assert max(rows.count("\n") for _, rows in groups) <= 15


def test_each_man_page_has_its_options_and_examples():
    need_tools("man")
    for command in commands():
        text = weft(command, "--help").stdout
        page = run("man", "--warnings", "-l", "-", input=weft(command, "--man").stdout)
        examples = re.findall(r"^  (weft .*)", text, re.MULTILINE)
        assert page.stderr == "" and examples
        for phrase in re.findall(r"--[a-z-]+", text) + examples:
            assert phrase in " ".join(page.stdout.split())
        for example in examples:
            assert weft(command, "--help", *shlex.split(example)[2:]).stdout == text


@pytest.mark.parametrize(
    "line, wanted",
    [
        ("re", ["record", "replay", "report", "recv"]),
        ("record --on-f", ["--on-full"]),
        ("record --on-full ", ["wait", "drop"]),
        ("sql --format = c", ["csv"]),
        ("--kernel-d", ["--kernel-depth"]),
        ("report -d ", []),
    ],
)
def test_bash_completes(line, wanted):
    script = 'source <("$0" --completions bash); COMP_WORDS=(weft "$@"); COMP_CWORD=$#; _weft'
    shown = run("bash", "-c", script + '; echo "${COMPREPLY[@]}"', WEFT, *line.split(" ")).stdout
    assert shown.split() == wanted


def test_zsh_completes(start):
    need_tools("zsh")
    Path("_weft").write_text(weft("--completions", "zsh").stdout)
    Path(".zshrc").write_text(
        "fpath=($PWD $fpath); autoload compinit; compinit -u -D; PS1='ready>'\n"
        'weft() { echo "got $*;" }\n'
    )
    ours, theirs = pty.openpty()
    environment = {**os.environ, "ZDOTDIR": str(Path.cwd()), "TERM": "xterm"}
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    start("setsid", "-c", "zsh", "-d", "-i", env=environment, **terminal)

    def read_until(pattern, seen=""):
        while not re.search(pattern, seen):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096).decode(errors="replace")
        return re.search(pattern, seen)

    read_until("ready>")
    os.write(ours, b"weft reco\t--on-f\tdr\t\n")
    assert read_until(r"got (.*);")[1] == "record --on-full=drop"
    os.close(ours)
    os.close(theirs)


def test_the_readmes_commands_run(start):
    """Those that install and test are CI's own."""
    need_root()
    need_tools("sqlite3")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines() if line.startswith("weft ")]
    build("tree.c", "-O1", "-g", name="prog")
    waiter = start(build("waiter.c"))
    environment = {**os.environ, "PATH": f"{Path(WEFT).parent}:{os.environ['PATH']}"}
    assert len(lines) >= 10
    for line in lines:
        command = line.replace("PID", str(waiter.pid)).replace("5s", "50ms")
        if command.startswith("weft view"):
            viewer = start("bash", "-c", f"BROWSER=true exec {command}", env=environment)
            assert viewer.stdout.readline().startswith("http://127.0.0.1:")
            continue
        assert "lost" not in run("bash", "-c", command, env=environment).stderr
