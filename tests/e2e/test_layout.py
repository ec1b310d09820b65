"""The shape of the source tree."""

import re

import pytest
from harness import ROOT, weft

LAYERS = """cli view export import remote session source pipeline query store select decode
    language symbol kernel arch event base""".split()


def test_a_folder_includes_only_from_folders_below_it():
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(LAYERS)
    for path in (ROOT / "src").rglob("*.[ch]"):
        above = LAYERS[: LAYERS.index(path.relative_to(ROOT / "src").parts[0])]
        included = re.findall(r'#include "(\w+)/', path.read_text())
        assert not set(included) & set(above), path


MACHINES = {"aarch64", "x86_64"}
X86_WORDS = re.compile(
    r"""
    # Names of the architecture, its registers and its instructions, also as a part of a name.
    (?i: x86 | amd64 | i[36]86 | ia32 | x64_ | zydis | modrm
       | rdtsc | cpuid | endbr | [lsm]fence | xsave
       | (?<![a-z0-9]) (?: [re](?:[abcd]x|[sd]i|[sbi]p) | r[89] | r1[0-5] | [re]flags | [fg]s_base
                         | [xyz]mm\d* | x87 | int3 | ud2 | jrcxz | shstk | orig_ax ) (?![a-z0-9]) )
    # The kernel's and libc's layouts of registers.
    | user_regs_struct | user_fpregs | PTRACE_[GS]ETREGS\b | \bgregs\b | \bregs-> | TS_COMPAT
    | sys/reg\.h | asm/(?:prctl|vmx|svm|perf_regs)\.h | intrin\.h | \b_mm_
    # Machine code: as bytes, and as instructions in assembly.
    | OPCODE_ | (?:\.|->)opcode\b | \b0x(?:e8|e9|eb|cc|c3)\b | 0x0f,\ 0x05 | asm\w*\ volatile\("\w
    """,
    re.VERBOSE,
)
ARM_WORDS = re.compile(
    r"""
    # Names of the architecture, its registers and its instructions, also as a part of a name.
    (?i: aarch64 | arm64 | armv\d | tpidr | cntvct | cntfrq | pstate | orig_x0
       | (?<![a-z0-9%\\]) (?<!AF_) (?: x(?:[89]|[12]\d|30) | adrp | blr | bti | paci[ab]sp
             | auti[ab]sp | xpac\w+ | ld[ax]+r | st[lx]+r | sve | fpsimd ) (?![a-z0-9]) )
    # The kernel's layouts of registers.
    | user_pt_regs | NT_ARM_ | \bsyscallno\b
    # Machine code: a return, a hint, a syscall or a trap.
    | \b0xd(?:65f|503|400|420)[\da-f]{4}\b
    """,
    re.VERBOSE,
)
# Each includes a header from one folder or the other.
CHOOSE_THE_ARCHITECTURE = """src/arch/machine.h runtime/abi.h runtime/machine.h runtime/stack_walk.h
    bpf/kernel_types.h""".split()
# The tables of x86's syscalls and constants, with which any machine must read a recording from one.
DECODE_X86_RECORDINGS = """src/decode/constants_processes.c src/decode/signatures.txt
    src/decode/recorded_machine.h src/import/uftrace/registers.h""".split()
# The same for Arm, and the one instruction that it adds to DWARF's unwind tables.
DECODE_ARM_RECORDINGS = """src/decode/constants_files.c src/decode/constants_memory.c
    src/decode/constants_processes.c src/symbol/eh_frame.c""".split()


@pytest.mark.parametrize(
    "machine, its_words, excepted",
    [("x86_64", X86_WORDS, DECODE_X86_RECORDINGS), ("aarch64", ARM_WORDS, DECODE_ARM_RECORDINGS)],
    ids=["x86_64", "aarch64"],
)
def test_only_folders_named_after_a_processor_know_it(machine, its_words, excepted):
    found = {}
    for folder in ("src", "runtime", "libweft", "bpf"):
        for path in (ROOT / folder).rglob("*"):
            name = path.relative_to(ROOT)
            if MACHINES & set(name.parts) or not re.search(r"\.(c|cc|h|S|py|txt)$", path.name):
                continue
            text = path.read_text()
            if str(name) in CHOOSE_THE_ARCHITECTURE:
                text = re.sub(rf'#include "(\w+/)*{machine}/\w+\.h"|#ifdef __aarch64__', "", text)
            if words := its_words.findall(text):
                found[str(name)] = sorted(set(words))
    assert {name: words for name, words in found.items() if name not in excepted} == {}
    assert set(excepted) - set(found) == set()


def test_the_manual_lists_every_option():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for command in re.findall(r"^  ([\w-]+) ", weft("--help").stdout, re.MULTILINE):
        for option in re.findall(r"--[a-z-]+", weft(command, "--help").stdout):
            assert option in manual


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings]


def test_the_manuals_links_and_paths_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        text = page.read_text()
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors_of(target), (page, anchor)
        for path in re.findall(r"`((?:src|bpf|tests|bench|runtime|scripts)/[a-z_/.-]*)`", text):
            assert (ROOT / path).exists(), (page, path)
