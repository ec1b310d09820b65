"""usage: seeds.py DIRECTORY. Makes a corpus for each fuzz target, mostly from real programs."""

import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WEFT = ROOT / "build" / "weft"
FUZZ = ROOT / "build-sanitized" / "weft-fuzz"
RECORDINGS = ROOT / "tests" / "recordings"
VIEWS = 31

EXPRESSIONS = [
    'pid < 10 && comm ~ "we*" ? (unsigned char)size >> 3 : -path[1]',
    'printf("%d %5s %#x\\n", pid = sizeof(int), ksymbol(size), ntohl(1K)), duration > 1.5ms',
    'strncmp(comm, comm_get(common_pid), comm_len) + (char *)syscall_name(_cpu) == "read"',
    "exit_reason_str(1, 'a' / (comm_offset % 0))",
]
SELECTORS = [
    "sched:*/pid<10/key=pid/top-by=size/comm=comm/stack/alias=x/cpus=0-1/,read",
    'uprobe:f@"/bin/a"//max-stack=3/untraced/,profile/-F 9/push=1/,func:f/arg1=="a"/pull=2/vm=3/',
    'sched:sched_wakeup/flags & O_CREAT/exec=printf("%s", comm)/role=(pid/2)/,a:b/nr=2/',
]
FILTERS = [
    'f!(pid == 3 || comm ~ "w*") && flags & O_WRONLY|O_CREAT && size >= 0x10',
    "e%file,!open*,sched:sched_switch/max-stack=2/,signals",
    "Tleaf@tree,depth=2,time=1us,read=proc/statm,color=red,trace_on;a*@arg1/x64%rdi",
    "Aleaf@arg1/s,fparg2/80%stack+1,arg3/t16:name,arg4/e:open",
    "Rleaf@retval/S",
    "Ltree.c@hide",
    "lwarn,db=debug/^g(e|a)t [a-z]+.*$",
]
QUESTIONS = [
    "overview",
    "timeline?from=0&to=9000000000&columns=800&tids=TIDS",
    "timeline?from=1000&to=2000000&columns=8&tids=TIDS",
    "functions?from=1&to=9000000000",
    "flames?from=1&to=9000000000",
    "durations?text=leaf",
    "instances?text=GET&least=1&most=99999999",
    "causes?text=",
    "causes?text=leaf&from=5000000&tids=TIDS",
    "query?text=select%20name,max(dur)%20from%20calls%20where%20ts>5%20and%20tid=7",
]
# Transfers, each way in turn.
CONVERSATIONS = [
    [
        b"POST /a/1?b HTTP/1.1\r\nContent-Length: 2\r\n\r\nxxHEAD / HTTP/1.0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
    ],
    [b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\nPING\r\n", b">1\r\n+a\r\n%1\r\n$-1\r\n:1\r\n+PONG\r\n"],
    [
        b"\0\0\0\x09\0\3\0\0\0",
        b"R\0\0\0\x08\0\0\0\0Z\0\0\0\5I",
        b"Q\0\0\0\x0dselect 1\0P\0\0\0\x0es\0begin\0\0\0B\0\0\0\7\0s\0S\0\0\0\4",
        b"C\0\0\0\x0dSELECT 1\0Z\0\0\0\5I",
    ],
    [
        b"\x09\0\0\0\3select 1",
        b"\1\0\0\1\1\1\0\0\2x\5\0\0\3\xfe\0\0\2\0\5\0\0\4\xfe\0\0\2\0",
        b"\7\0\0\0\x16update",
        b"\x0c\0\0\1\0\1\0\0\0\0\0\0\0\0\0\0",
    ],
    [b"\x16\3\1\0\1\1", b"\x16\3\3\0\1\2", b"\x14\3\3\0\1\1\x17\3\3\0\1x", b"\x17\3\3\0\1x"],
]


def run(*words, **options):
    command = [str(word) for word in words]
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def unsealed(path):
    environment = {**os.environ, "WEFT_FUZZ": "unseal"}
    return run(FUZZ, input=Path(path).read_bytes(), env=environment)


def for_each_view(*bodies):
    return [bytes([view]) + body for body in bodies for view in range(VIEWS)]


def of_another_machine(path):
    """Reading this kernel's symbols and libc's would take most of each run."""
    release = os.uname().release.encode()
    return Path(path).read_bytes().replace(release, release[::-1]).replace(b"/usr/lib", b"/usr/lob")


def chunk(kind, payload=b""):
    return struct.pack("<4xH10xI36x", kind, len(payload)) + payload


def summary():
    sums = [1] + [2] * 13
    paths = [1, 2, 0, 1, 0, 0, 1, 9, 0, 4, 0, 2, 1, 1, 1, 5, 0, 2, 2, 1, 1, 0, 2, 3, 3, 3, 2, 1, 0]
    spreads, percentiles = [1, 9, 4, 5, 9, 4, 5], [1, 4, 5, 5, 1, 1, 1, 0]
    slowest = [1, 1, 1, 0, 5, 0, 5, 6, 3, 1, 0, 5, 0, 5, 0]
    seams = [number for kind in (8, 5, 0, 9) for number in (kind, 1, 9, 0, 1, 1, 2, 0, 0)]
    strings = sums, paths, spreads, percentiles, slowest, seams
    return b"".join(bytes([len(string), *string]) for string in strings)


def uftrace_files():
    run("uftrace", "record", "-a", "--srcline", "-T", "leaf@read=page-fault", "./tree", "thread")
    paths = Path("uftrace.data").iterdir()
    files = {
        path.name: path.read_bytes() for path in paths if not path.name.startswith(("lib", "ld-"))
    }
    lines = files["info"].split(b"\n")
    files["info"] = b"\n".join(line[:200] for line in lines)
    return files


def frame(kind, payload):
    return struct.pack(">HHI", 0xFACE, kind, len(payload)) + payload


def cell(time, slot, tag, thread=0):
    return struct.pack("<QQ", time | (slot & 0xFFFF) << 48, slot >> 16 | tag << 32 | thread << 56)


def ring_seeds():
    sites = b"\0" * 96
    for kind in range(4):
        text = b"target\0name\0file\0" + b"\1key\0\4text\0" * (kind % 2)
        sites += (struct.pack("<HBBI", 8 + len(text), kind, 2, 1) + text).ljust(48, b"\0")
    enter, leave, note, data, span = 0, 0x800000, 0xC00000, 0xD00000, 0xE00000
    cells = []
    for number in range(1, 8):
        slot = 0x7000000 - 64 * number
        cells += [cell(3, 0, data), cell(10 * number, slot, enter + number, number % 2)]
        cells += [
            cell(10 * number + 1, slot, note + number % 6),
            cell(10 * number + 2, slot, span + 3 * number),
        ]
    for number in range(7, 0, -1):
        cells += [
            cell(5, 0, data),
            cell(200 - number, 0x7000000 - 64 * number, leave + 1, number % 2),
        ]
    return [bytes([options]) + sites.ljust(512, b"\0") + b"".join(cells) for options in range(16)]


def pack(files):
    """A directory, as fuzz_uftrace() takes it. On a busy machine a file may have to be cut."""
    bodies = {name: body[:0xFFFF] for name, body in files.items()}
    return b"".join(
        name.encode() + b"\0" + struct.pack("<H", len(body)) + body for name, body in bodies.items()
    )


def runtime_memory():
    """A function of V8's with a name, a script and a place in optimised code. See runtimes.c."""
    words = [2] * 200

    def number(value):
        return value << 2 | 2

    def small(value):
        return value << 2 | 3

    def put(index, *values):
        words[index : index + len(values)] = values
        return index << 2 | 1

    kinds = {kind: put(100 + i, number(kind)) for i, kind in enumerate((8, *range(128, 134)))}
    text = put(110, kinds[8], small(2), number(0x0A61))
    script = put(120, kinds[130], text, text)
    scope = put(130, kinds[129], small(0x3000), small(0), small(0), text, small(0), small(1))
    shared = words[1] = put(140, kinds[128], scope, script)
    table = put(150, kinds[133], small(4), number(0x0800))
    inlining = put(160, kinds[133], small(3), shared, put(170, 2, small(1), shared), table)
    put(62, kinds[131], put(180, kinds[133], inlining, table, 64 << 2, number(8)))
    return b"".join(word.to_bytes(2, "little") for word in words)


def question_seeds():
    seeds = []
    for number, path in enumerate(sorted(RECORDINGS.glob("release-1.0/*.weft"))):
        tids = run(WEFT, "sql", "-d", path, "--format", "csv", "select tid from threads").split()
        for question in QUESTIONS:
            seeds.append(bytes([number]) + question.encode().replace(b"TIDS", b",".join(tids[1:])))
    return seeds


def make_seeds():
    programs = ROOT / "tests" / "programs"
    run("gcc", "-pg", "-g", programs / "tree.c", "-o", "tree")
    small = ["-O1", "-s", "-Wl,-z,noseparate-code", "-w"]
    run("g++", *small, programs / "cases" / "exceptions.cc", "-o", "throws")
    run("gcc", *small, programs / "cases" / "signals.c", "-o", "signals")
    run(WEFT, "record", "-a", "./tree", "thread")
    run(WEFT, "trace", "-i", "weft.data", "-e", "func:leaf//stack/push=pushed/")
    saved = sorted(path for path in RECORDINGS.rglob("*.weft") if path.stat().st_size < 1 << 16)
    files = uftrace_files()
    perf = ["perf", "record", "-N", "-B", "--no-bpf-event"]
    traced = ["-e", "raw_syscalls:*", "-e", "page-faults/period=9/"] if os.geteuid() == 0 else []
    run(*perf, "-g", "-e", "cpu-clock:u", *traced, "-o", "perf.data", "./tree")
    run(*perf, "--call-graph", "dwarf,256", "-e", "page-faults/period=9/u", "-o", "dwarf", "./tree")
    grouped = ["--buildid-mmap", "-e", "{page-faults/period=9/,minor-faults}:Su"]
    run(*perf, *grouped, "-o", "grouped", "./tree")
    run(*perf, "--threads", "-z", "-e", "page-faults/period=9/u", "-o", "threads", "./tree")
    rings = pack({path.name: of_another_machine(path) for path in Path("threads").iterdir()})
    greeting = chunk(256, bytes(16) + b"\4name") + chunk(258) + chunk(262)
    named = [
        struct.pack(">I", len(name)) + name.encode() + body[:99] for name, body in files.items()
    ]
    sent = [frame(101, b"name"), *(frame(kind, bytes(20)) for kind in (102, 103, 104))]
    sent += [*(frame(106, one) for one in named), frame(105, files["info"]), frame(107, b"")]
    configs = [b"c" + path.read_bytes() for path in sorted((ROOT / "examples").rglob("*.toml"))]
    return {
        "recording": for_each_view(*map(unsealed, ["weft.data", *saved]))
        + [b"\0" + Path("weft.data").read_bytes()],
        "uftrace": for_each_view(pack(files)) + [b"\4" + rings],
        "perf": for_each_view(*map(of_another_machine, ["perf.data", "dwarf"]))
        + [b"\4" + of_another_machine("grouped")],
        "ring": ring_seeds(),
        "recv": [b"\3" + greeting + unsealed("pushed"), b"\3" + Path("pushed").read_bytes()],
        "uftrace-recv": [b"\3" + b"".join(sent)],
        "pull": [bytes([n]) + unsealed(path) for n in range(3) for path in ("pushed", "weft.data")]
        + [b"\0" + Path("pushed").read_bytes()],
        "selector": [text.encode() for text in SELECTORS],
        "expression": [text.encode() for text in EXPRESSIONS],
        "filter": [text.encode() for text in FILTERS] + configs,
        "requests": [
            b"".join(bytes([index % 2, len(sent)]) + sent for index, sent in enumerate(turns * 2))
            for turns in CONVERSATIONS
        ],
        "runtimes": [runtime_memory()],
        "summaries": [summary(), bytes([9, 1, 2, 5, 1, 1, 2, 0, 3, 1, 1, 2, 9, 2, 7, 1])],
        "plans": [bytes(3), b"\1\0\0", bytes(3) + b"\x90\0\0\xff"],
        "questions": question_seeds(),
        "unwind": [Path(name).read_bytes() for name in ("throws", "signals")],
    }


def main():
    corpus = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for target, seeds in make_seeds().items():
            (corpus / target).mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(seeds):
                (corpus / target / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
