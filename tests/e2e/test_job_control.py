"""Jobs of an interactive bash, on a real terminal. The untraced runs show what is right."""

import fcntl
import os
import re
import shlex
import signal
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from harness import WEFT, counts, wait_until
from launch_harness import LAUNCHERS, Program, launcher, read_some
from test_attach import may_attach  # noqa: F401

CTRL_C, CTRL_Z = "\x03", "\x1a"
BASH = ["bash", "--norc", "--noprofile", "--noediting", "-i"]

every_loop = pytest.mark.parametrize("name", ["untraced", "record", "keep-pid", "ptrace", "stat"])
recorded = pytest.mark.parametrize("name", ["untraced", "record", "every-call"])


def stat_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def is_stopped(pid):
    return stat_of(pid)[0] in "Tt"


class Shell:
    def __init__(self):
        self.fd, theirs = os.openpty()
        modes = termios.tcgetattr(theirs)
        modes[3] = modes[3] & ~termios.ECHO | termios.NOFLSH
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
        self.process = subprocess.Popen(
            BASH,
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
            env={**os.environ, "PS1": "<$?>", "PAGER": "", "HISTFILE": "", "PROMPT_COMMAND": ""},
            start_new_session=True,
            preexec_fn=self.take_terminal,
        )
        os.close(theirs)
        self.unread = ""
        self.status()

    @staticmethod
    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU:
            signal.signal(number, signal.SIG_DFL)

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            self.unread += read_some(self.fd).decode()
        self.before, self.unread = self.unread[: found.start()], self.unread[found.end() :]
        return found

    def status(self):
        return int(self.expect(r"<(\d+)>")[1])

    def run(self, line):
        self.type(line + "\n")
        return self.status()

    def launch(self, name, program, suffix=""):
        self.type(shlex.join(map(str, [*launcher(name), program.path])) + suffix + "\n")
        program.wait_for_start()

    def wait_for_job(self, text):
        wait_until(lambda: self.run("jobs -l") == 0 and text in self.before, f"the job is {text}")

    def foreground(self):
        self.type("fg\n")
        wait_until(lambda: os.tcgetpgrp(self.fd) != self.process.pid, "the job has the terminal")

    def close(self):
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, IndexError):
                if int(stat_of(path.name)[3]) == self.process.pid:
                    os.kill(int(path.name), signal.SIGKILL)
        self.process.wait()
        os.close(self.fd)


@pytest.fixture
def shell():
    made = Shell()
    yield made
    made.close()


@pytest.fixture
def program():
    made = Program()
    yield made
    made.close()


def finish(shell, program):
    program.order("q")
    assert shell.status() == 7


def suspend(shell, program):
    shell.type(CTRL_Z)
    assert shell.status() == 128 + signal.SIGTSTP
    assert is_stopped(program.pid)


@pytest.mark.parametrize("name", LAUNCHERS)
def test_ctrl_z_fg_and_bg(shell, program, name):
    shell.launch(name, program)
    suspend(shell, program)
    shell.foreground()
    program.do(".")
    suspend(shell, program)
    assert shell.run("bg") == 0
    program.do(".")
    shell.foreground()
    finish(shell, program)


@every_loop
@pytest.mark.parametrize("order", ["i", "h"])
def test_a_program_that_does_not_stop_for_ctrl_z_runs_on(shell, program, name, order):
    shell.launch(name, program)
    program.do(order)
    shell.type(CTRL_Z)
    assert order == "i" or program.answer() == "handled"
    program.do("w")
    finish(shell, program)


@every_loop
def test_a_program_that_stops_itself_stops_the_job(shell, program, name):
    shell.launch(name, program)
    program.order("TSSG")
    for number in signal.SIGTSTP, signal.SIGSTOP, signal.SIGSTOP, signal.SIGTSTP:
        assert shell.status() == 128 + number
        shell.type("fg\n")
        assert program.answer() == "done"
    finish(shell, program)


@every_loop
@pytest.mark.parametrize("stop, go_on", [("STOP %1", "%1"), ("TSTP %1", "%1"), ("TSTP $!", "$!")])
def test_kill_stops_and_continues_the_job(shell, program, name, stop, go_on):
    shell.launch(name, program, " &")
    assert (shell.status(), shell.run(f"kill -{stop}")) == (0, 0)
    shell.wait_for_job("Stopped")
    wait_until(lambda: is_stopped(program.pid), "it stops")
    assert shell.run(f"kill -CONT {go_on}") == 0
    program.do(".")
    shell.wait_for_job("Running")
    shell.foreground()
    finish(shell, program)


@every_loop
@pytest.mark.parametrize("orders", ["hu", "hug"])
def test_a_signal_for_the_job_arrives_once(shell, program, name, orders):
    shell.launch(name, program, " &")
    assert shell.status() == 0
    program.do(orders)
    assert shell.run("echo leader $!") == 0
    leader = Path("/proc", shell.before.split()[-1], "status")
    for line in ["kill -USR1 %1", "kill -USR1 $!", "kill -TSTP %1", "kill -TSTP $!"] * 3:
        assert shell.run(line) == 0
        assert program.answer() == "handled"
        # Two signals of one kind that are pending together are one.
        wait_until(lambda: re.search(r"ShdPnd:\t0+\n", leader.read_text()), "it has been taken")
        program.do("w" if name in ("record", "every-call") else ".")
    shell.foreground()
    finish(shell, program)


@every_loop
@pytest.mark.parametrize("orders", ["u", "ug", "us"])
def test_with_no_terminal_a_signal_for_the_group_arrives_once(start, program, name, orders):
    leader = start(*launcher(name), program.path, start_new_session=True)
    program.wait_for_start()
    program.do(orders)
    for send in [os.killpg, os.kill] * 3:
        send(leader.pid, signal.SIGUSR1)
        assert program.answer() == "handled"
        status = Path(f"/proc/{leader.pid}/status")
        wait_until(lambda: re.search(r"ShdPnd:\t0+\n", status.read_text()), "it has been taken")
        program.do(".")
    program.order("q")
    assert leader.wait() == 7


@every_loop
@pytest.mark.parametrize("number", [signal.SIGCONT, signal.SIGKILL])
def test_a_signal_for_the_stopped_program_alone_moves_the_job(shell, program, name, number):
    shell.launch(name, program)
    suspend(shell, program)
    os.kill(program.pid, number)
    if number == signal.SIGCONT:
        program.do("w")
        shell.wait_for_job("Running")
        program.order("q")
    wait_until(lambda: shell.run("jobs %1") != 0, "the job is gone")


@every_loop
def test_a_job_in_the_background_stops_for_the_terminal(shell, program, name):
    assert shell.run("stty tostop") == 0
    shell.launch(name, program, " &")
    assert shell.status() == 0
    program.order("r")
    shell.wait_for_job("Stopped (tty input)")
    shell.foreground()
    shell.type("typed\n")
    assert program.answer() == "typed"
    suspend(shell, program)
    assert shell.run("bg") == 0
    program.order("p")
    shell.wait_for_job("Stopped (tty output)")
    shell.foreground()
    shell.expect("printed")
    finish(shell, program)


@pytest.mark.parametrize("words, text", [("record -P absent", "absent"), ("trace", "exit_group")])
def test_what_weft_prints_from_the_background_stops_nothing(shell, program, words, text):
    assert shell.run("stty tostop") == 0
    shell.type(f"{WEFT} {words} {program.path} & wait $!\n")
    program.wait_for_start()
    finish(shell, program)
    assert text in shell.before


@pytest.mark.parametrize("name", ["untraced", "record", "every-call", "ptrace"])
def test_a_child_that_runs_on_does_not_wait_for_the_stopped_job(shell, program, name):
    shell.launch(name, program)
    program.do("c")
    suspend(shell, program)
    program.do("w")
    assert is_stopped(program.pid)
    shell.wait_for_job("Stopped")
    shell.foreground()
    finish(shell, program)
    assert name != "every-call" or counts()["step"] == 400000


@recorded
def test_a_program_that_makes_its_own_group_keeps_the_terminal(shell, program, name):
    shell.launch(name, program)
    program.do("g")
    suspend(shell, program)
    shell.foreground()
    program.order("r")
    shell.type("typed\n")
    assert program.answer() == "typed"
    finish(shell, program)


@recorded
def test_ctrl_c_reaches_a_program_that_made_its_own_group(shell, program, name):
    shell.launch(name, program)
    program.do("g")
    shell.type(CTRL_C)
    assert shell.status() == 128 + signal.SIGINT


@recorded
def test_an_interactive_shell_has_its_own_jobs_and_can_be_suspended(shell, program, name):
    assert shell.run(shlex.join([*launcher(name), *BASH])) == 0
    shell.launch("untraced", program)
    suspend(shell, program)
    assert shell.run("inner=3; suspend") == 128 + signal.SIGSTOP
    assert (shell.run("fg"), shell.run("(exit $inner)")) == (0, 3)
    shell.type("fg\n")
    finish(shell, program)
    assert shell.run("exit 5") == 5


def test_ctrl_z_while_weft_cannot_write_its_output(shell, program):
    shell.type(f"{WEFT} record -d - {program.path} | sleep infinity\n")
    program.wait_for_start()
    program.order("w" * 100)
    recorder = Path(f"/proc/{stat_of(program.pid)[1]}/syscall")
    wait_until(lambda: recorder.read_text().startswith("1 "), "weft blocks in a write")
    suspend(shell, program)


def test_an_attached_process_does_not_wait_for_a_suspended_recorder(start, shell, program):
    start(program.path)
    program.wait_for_start()
    shell.type(f"{WEFT} record --no-event --overhead none --on-full wait -p {program.pid}\n")
    shell.expect("weft: recording")
    shell.type(CTRL_Z)
    assert shell.status() == 128 + signal.SIGTSTP
    program.do("w")
    shell.wait_for_job("Stopped")
    shell.foreground()
    shell.type(CTRL_C)
    assert shell.status() == 0
    assert counts()["step"] == 400000
