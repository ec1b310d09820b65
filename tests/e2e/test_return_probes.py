"""A uretprobe is refused wherever it could crash the program, and still works elsewhere."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import TOOLS, WEFT, build, need_root, need_tools, one_line_error, run, weft

GO_SOURCE = """package main
%s
//go:noinline
func nap() {}
func main() { nap() }
"""
CGO = '// int twice(int n);\nimport "C"\n//export Nap\nfunc Nap() { nap() }'
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"


def go_build(*flags, cgo=False, name="prog"):
    need_tools("go")
    Path("prog.go").write_text(GO_SOURCE % (CGO if cgo else ""))
    run("go", "build", *flags, "-o", name, "prog.go", timeout=600)
    return Path(name).resolve()


def compiled(name, source, *flags):
    Path(name).write_text(source)
    return build(Path(name).resolve(), *flags)


def without_sections(path):
    data = bytearray(Path(path).read_bytes())
    data[0x28:0x30] = bytes(8)
    data[0x3C:0x40] = bytes(4)
    Path("bare").write_bytes(data)
    return Path("bare").resolve()


def code_offset(path):
    return re.search(r"LOAD +(\w+) .* R E ", run("readelf", "-lW", path).stdout)[1]


def check_refused(function, path, cause):
    result = weft("top", "-e", f'uretprobe:{function}@"{path}"', "touch", "ran", status=2)
    one_line_error(result, "return probe", cause)
    assert not Path("ran").exists()


def returns(function, path, *command):
    need_root()
    result = weft("trace", "-e", f'uretprobe:{function}@"{path}"', *command)
    return re.findall(r"uretprobe:(\w+)@.*\(retval: (\w+)\)", result.stderr), result


def test_go_by_any_name_and_command():
    program = go_build()
    for function in "main.nap", "main.*", "*", code_offset(program):
        check_refused(function, program, "Go code")
    os.symlink(program, "link")
    selector = 'uretprobe:main.nap@"link"'
    for words in [
        ["trace", "-e", selector],
        ["trace", "record", "-e", selector],
        ["record", "-E", selector],
        ["record", "--flight", "1s", "--save-on", selector],
        ["kmemleak", "--alloc", selector + "//ptr=retval/", "--free", "syscall:close//ptr=fd/"],
    ]:
        one_line_error(weft(*words, program, status=2), "Go code")
    need_root()
    assert "uprobe:main.nap" in weft("trace", "-e", 'uprobe:main.nap@"link"', program).stderr


@pytest.mark.parametrize("mode", ["exe", "pie", "cgo", "c-shared", "c-archive"])
def test_go_however_it_was_built(mode):
    flags = ["-ldflags=-s -w -buildid=", f"-buildmode={'exe' if mode == 'cgo' else mode}"]
    name = "prog.a" if mode == "c-archive" else "prog"
    program = go_build(*flags, cgo=mode[0] == "c", name=name)
    if mode == "c-archive":
        source = "void Nap(void); int main(void) { Nap(); }"
        program = compiled("host.c", source, program, "-s", "-Wl,--gc-sections")
    offset = code_offset(program)
    check_refused(offset, program, "Go code")
    bare = without_sections(program)
    check_refused(offset, bare, "Go code")
    bare.write_bytes(bare.read_bytes().replace(b"Go buildinf:", bytes(12)))
    check_refused(offset, bare, "Go code")


def test_a_file_that_cannot_be_examined():
    Path("text").write_text("no ELF file")
    check_refused("0x4", Path("text").resolve(), "not a readable x86-64 ELF file")


def test_a_program_that_only_mentions_go_is_not_go():
    source = r"""
        _Alignas(16) char mark[32] = "\xff Go buildinf:", table[32] = "\xf1\xff\xff\xff\0\0\1\10";
        int answer(void) { return 42; }
        int main(void) { return answer() != 42; }"""
    program = compiled("reader.c", source)
    assert returns("answer", program, program)[0] == [("answer", "42")]


@pytest.mark.parametrize(
    "symbol, cause",
    [("caml_call_gc", "OCaml"), ("JNI_CreateJavaVM", "JVM"), ("__go_init_main", "Go code")],
)
def test_other_runtimes_that_read_their_stacks(symbol, cause):
    check_refused("main", compiled("runtime.c", f"void {symbol}() {{}} int main() {{}}"), cause)


def test_v8():
    need_tools("node")
    node = Path(shutil.which("node")).resolve()
    library = re.search(r"libnode\S* => (\S+)", run("ldd", node).stdout)
    check_refused("*Isolate*", library[1] if library else node, "V8")


def test_exceptions_leave_only_functions_that_call_nothing():
    source = """
        extern "C" int leaf() { return 42; }
        extern "C" void thrower() { throw leaf(); }
        extern "C" void between() { thrower(); }
        int main() { try { between(); } catch (int) { return 0; } return 1; }"""
    program = compiled("throws.cc", source)
    for function in "thrower", "between":
        check_refused(function, program, "exceptions")
    found, result = returns("[lbt]*", program, program)
    assert found == [("leaf", "42")] and "leaving out" in result.stderr


def test_fibers():
    source = """#include <ucontext.h>
        ucontext_t a, b;
        void yield(void) { swapcontext(&a, &b); }
        int main(void) {}"""
    check_refused("yield", compiled("fibers.c", source), "switches stacks")


def test_functions_of_libc():
    for function, cause in [
        ("_setjmp", "returns twice"),
        ("__vfork", "returns twice"),
        ("swapcontext", "switches stacks"),
        ("dlsym", "its own return address"),
    ]:
        check_refused(function, LIBC, cause)
    source = '#include <stdlib.h>\nint main(void) { return atoi("42") != 42; }'
    program = compiled("parses.c", source, "-fno-builtin")
    assert returns("atoi", LIBC, program)[0] == [("atoi", "42")]


def test_places_with_no_return_address():
    program = compiled("counts.c", "int main(int argc, char **argv) { return argc != 3; }")
    main = int(re.search(r"(\w+) T main", run("nm", program).stdout)[1], 16)
    for function in "_start", hex(main + 1):
        check_refused(function, program, "not a return address")
    check_refused("0x10", program, "no code")
    assert ("main", "0") in returns("*", program, program, "a", "b")[0]


@pytest.mark.guest
@pytest.mark.slow
def test_one_that_tracefs_defines():
    need_root()
    need_tools("qemu-system-x86_64")
    go, plain = go_build(), compiled("plain.c", "int main(void) { return 0; }")
    main = re.search(r"(\w+) T main", run("nm", plain).stdout)[1]
    Path("guest.sh").write_text(
        f"""cd /sys/kernel/tracing
        mountpoint -q . || mount -t tracefs none "$PWD"
        cd "$PWD"
        echo 'r:mine/go {go}:{code_offset(go)}' >>uprobe_events
        echo 'r:mine/plain {plain}:0x{main}' >>uprobe_events
        cd "$OUT"
        for words in 'trace -e' 'record -E' 'stat -e' 'profile -e'; do
            {WEFT} $words mine:go true 2>>refused
        done
        {WEFT} stat -x , -e mine:plain {plain} 2>counted
        """
    )
    Path("out").mkdir()
    run(TOOLS / "in-guest", "-o", "out", "bash", "guest.sh", timeout=900)
    assert Path("out/refused").read_text().count("cannot set mine/go: a return probe") == 4
    assert Path("out/counted").read_text().startswith("1,")
