"""Members of structs, conditions, call sites and watched variables, against planted values."""

import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, build, one_line_error, record, run, weft


def lines(*words):
    return weft("replay", "-f", "none", *words).stdout.splitlines()


def calls(program, *specs):
    names = "|".join(spec.split("@")[0] for spec in specs)
    result = record("-F", names, "-D", 1, *(f"-A{spec}" for spec in specs), program)
    return lines(), result.stderr


@pytest.mark.parametrize(
    "compiler, flags", [("gcc", ["-O0"]), ("gcc", ["-O2", "-gdwarf-4"]), ("clang", ["-O0"])]
)
def test_members_however_the_struct_is_passed(compiler, flags):
    plain = ["-fno-ipa-sra", "-fno-ipa-cp"] if compiler == "gcc" else ["-fstandalone-debug"]
    program = build("members.cc", "-std=c++17", "-g", *flags, *plain, compiler=compiler)
    own = "id tag name flag delta half/x size ratio at.y owner view inherited next->id".split()
    shown, notices = calls(
        program,
        "by_pointer@" + ",".join(f"arg1->{member}" for member in own),
        "by_reference@arg1,arg2.next.inherited,arg2.at",
        "by_copy@arg1.id,arg1.owner",
        "by_value@arg1.b,arg1.text,arg2.v,arg2.w,arg3.j,arg4.second,arg4.fourth",
    )
    assert (notices, shown) == ("", [
        'by_pointer(-11, "full", "first", 1, -7, 0x12c, LARGE, 0.250000, 9, "owner"s, '
        '"seen"s, 3, 22);',
        'by_pointer(22, "", NULL, 0, 0, 0, SMALL, 0.000000, 0, ""s, ""s, 1, ?);',
        "by_pointer(" + ", ".join("?" * len(own)) + ");",
        "by_reference(4, 1, {...});",
        'by_copy(-11, "owner"s);',
        'by_value(-2, "text", 1.500000, 2.500000, 7, 20, 40);',
    ])


def test_a_member_that_cannot_be_reached_is_named():
    program = build("members.cc", "-std=c++17", "-g")
    for spec, reason in [
        ("by_copy@arg1.nope", "node has no member nope"),
        ("by_copy@arg2.id", "no debug information for that argument"),
        ("by_copy@arg1" + ".next" * 4 + ".id", "at most 4 pointers"),
        ("by_value@arg3.d", "its place at the function's entry is not known"),
    ]:
        shown, notices = calls(program, spec)
        assert shown == [spec.split("@")[0] + "(?);"] and reason in notices


def test_a_struct_that_another_file_defines():
    Path("a.c").write_text(
        "struct s *make(void); void use(struct s *p) {} int main() { use(make()); }"
    )
    Path("b.c").write_text("struct s { int a, b; } x = { 1, 2 }; struct s *make() { return &x; }")
    run("gcc", "-g", "a.c", "b.c", "-o", "two")
    assert calls("./two", "use@arg1->b") == (["use(2);"], "")


@pytest.mark.parametrize(
    "condition, ids",
    [
        ("arg1->id<0", [-11]),
        ("arg1->id == 0xfffffff5", [-11]),
        ("arg1->id/u32>30", [-11]),
        ("arg1->id>=-11,if:arg1->flag!=1", [22]),
        ("arg1->name!=0", [-11]),
        ("arg1->next->id==22", [-11]),
        ("arg1==0", ["?"]),
    ],
)
def test_conditions_give_the_same_when_recording_and_reading(condition, ids):
    program = build("members.cc", "-std=c++17", "-g")
    wanted = [f"by_pointer({number}" for number in ids]
    record("-F", f"by_pointer@if:{condition}", "-A", "by_pointer@arg1->id", program)
    assert lines() == [call + ");" for call in wanted]
    trigger = "by_pointer@arg1->id,arg1->flag"
    record("-T", trigger, "-A", "by_p.*@arg1->name,arg1->next->id,arg1", program)
    shown = lines("-F", f"by_pointer@if:{condition}")
    assert [line.split(",")[0] for line in shown] == wanted


def test_a_condition_takes_the_sign_of_its_parameter_and_needs_its_value():
    Path("a.c").write_text("void f(double d, short n) {} int main() { f(1, -1); f(2, 1); }")
    run("gcc", "-g", "a.c", "-o", "signs")
    record("-F", "f@if:arg1<0", "-A", "f@fparg1", "./signs")
    assert lines() == ["f(1.000000);"]
    one_line_error(weft("replay", "-F", "f@if:arg1<0", status=2), "does not have that argument")
    record("-a", "./signs")
    assert lines("-F", "f@if:arg1>0") == ["f(2.000000, 1);"]
    assert lines("-F", "f@if:arg1>0", "--no-args") == ["f();"]


def test_conditions_on_reals_and_enums_work_and_hopeless_ones_get_a_notice():
    Path("a.c").write_text(
        "enum state { IDLE, BUSY = 5 };"
        "struct job { double weight; float share; enum state state; int items[2]; };"
        "void f(int id, struct job *job, enum state state, double real) {}"
        "int main() { f(1, &(struct job){ 0.5, 0.1f, IDLE }, BUSY, -2.5);"
        "f(2, &(struct job){ 1.5, 0.2f, BUSY }, IDLE, 2.5); }"
    )
    run("gcc", "-g", "a.c", "-o", "jobs")
    for condition, ids, said in [
        ("arg2->weight>1", [2], ""),
        ("arg2->share==0.1", [1], ""),
        ("fparg1<-2.25", [1], ""),
        ("arg1<1.5", [1], ""),
        ("arg2->state==BUSY", [2], ""),
        ("arg3!=BUSY", [2], ""),
        ("arg3==BUZY", [], "its enum has no constant BUZY"),
        ("arg1==BUSY", [], "not known to be an enum"),
        ("arg2->items==0", [], "a struct or an array"),
        ("arg2->idd==1", [], "never holds"),
        ("arg4==-77", [], "declares no such parameter"),
    ]:
        notices = record("--no-event", "-F", f"f@if:{condition}", "-A", "f@arg1", "./jobs").stderr
        assert said in notices and ("cannot test" in notices) == bool(said), condition
        assert lines() == [f"f({number});" for number in ids], condition


@pytest.mark.parametrize(
    "option, value, phrase",
    [
        ("-F", "f@if:arg1=2", "must be like if:arg1==2"),
        ("-F", "f@if:arg1==2x", "and a number"),
        ("-F", "f@if:arg1>BUSY", "only by == or !="),
        ("-F", "f@if:arg1>0&&arg1<9", "if:A,if:B"),
        ("-F", "f@if:arg1>0||arg2>0", "give the option twice"),
        ("-F", "f@if:arg1->items[1]==2", "cannot index"),
        ("-F", "f@if:retval==2", "only an argument"),
        ("-F", "f@if:arg1/s>2", "a number or a pointer"),
        ("-T", "f@color=red,if:arg1==2", "needs an action that filters"),
        ("-F", "f@" + ",".join(["if:arg1==2"] * 17), "16 conditions"),
        ("-T", "f@clear=fliter", "actions to take back"),
        ("-R", "f@retval->id", "only of argN"),
        ("-A", "f@arg1->", "a member's name"),
    ],
)
def test_faulty_ones_are_refused_before_the_program_starts(option, value, phrase):
    one_line_error(record(option, value, "touch", "ran", status=2), phrase)
    assert not Path("ran").exists()


def test_call_sites_are_the_lines_of_the_calls():
    source = Path(shutil.copy(PROGRAMS / "watched.c", ".")).read_text().splitlines()
    sites = [f"watched.c:{n}" for n, line in enumerate(source, 1) if line == "\tstep();"]
    library = build("watched.c", "-DLIBRARY", "-shared", "-fpic", name="library.so")
    run("gcc", "-g", "watched.c", "-o", "watched")
    record("-T", "step@filter,callsite", "./watched", library)
    assert lines() == [f"step(); /* from {site} */" for site in sites[1:] + sites[:1]]
    assert set(lines("--no-callsite")) == {"step();"}
    first = lines("--srcline")[0]
    assert re.fullmatch(r"step\(\); /\* watched.c:\d+ from watched.c:\d+ \*/", first)
    run("strip", "-g", "watched")
    record("-T", "step@filter,callsite", "./watched", library)
    returns = re.findall(r"call .*<step>\n +(\w+):", run("objdump", "-d", "watched").stdout)
    main = int(re.search(r"(\w+) T main", run("nm", "watched").stdout)[1], 16)
    assert lines()[0] == f"step(); /* from main+{int(returns[1], 16) - main:#x} */"


def test_a_tail_call_has_no_site_of_its_own():
    Path("a.c").write_text(
        "volatile int n; __attribute__((noinline)) void g(void) { n++; }\n"
        "__attribute__((noinline)) void f(void) { n++; g(); }\nint main() { f(); return n - 2; }\n"
    )
    run("gcc", "-g", "-O2", "a.c", "-o", "tail")
    record("-T", "^[fg]$@filter,callsite", "./tail")
    assert lines()[:2] == ["f() { /* from a.c:3 */", "  g(); /* from a tail call */"]


def test_variables_of_each_type_and_of_a_library_that_is_unloaded():
    library = build("watched.c", "-DLIBRARY", "-shared", "-fpic", name="library.so")
    watches = ["-W", "var:level;var:ratio", *(f"-Wvar:{name}" for name in ("counter", "loaded"))]
    program = build("watched.c", "-g")
    result = record(*watches, "-Wvar:table", "-Wvar:none", "--no-libcall", program, library)
    assert [line.strip() for line in lines() if re.search("step|watch", line)] == [
        "step();",
        "/* watch:var (level=201) */",
        "step();",
        "/* watch:var (ratio=0.5) */",
        "/* watch:var (loaded=2) */",
        "step();",
        "step();",
        "/* watch:var (counter=-5000000000) */",
        "step();",
    ]
    warnings = r".*var:table watched nothing \(its size.*\n.*var:none watched nothing.*\n"
    assert re.fullmatch(warnings, result.stderr)
