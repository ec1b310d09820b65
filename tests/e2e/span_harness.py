"""Builds programs with libweft, and checks what programs/spans.c records."""

from pathlib import Path

from harness import ROOT, WEFT, build, perfetto, replay

BUILD = Path(WEFT).parent / "libweft"
INCLUDE = f"-I{ROOT}/libweft/include"
STATIC = [INCLUDE, BUILD / "libweft.a"]
SHARED = [INCLUDE, f"-L{BUILD}", "-lweft", f"-Wl,-rpath,{BUILD}"]
SOME_LABELS = """select count(*), sum(extract_arg(arg_set_id, 'debug.text') =
      extract_arg(arg_set_id, 'debug.i') || ' of thread ' || extract_arg(arg_set_id, 'debug.thread')
    and extract_arg(arg_set_id, 'debug.half') = extract_arg(arg_set_id, 'debug.i') + 0.5)
    from slice where name = 'some'"""


def spans_program(*flags, **options):
    return build("spans.c", *(flags or ["-O2", *STATIC]), **options)


def outline(*words):
    """The replay as text, with a space for each level."""
    return [" " * line.depth + line.text for line in replay("--no-event", *words)]


def check_kinds(trace):
    assert Path(trace).exists()
    labels, slices, flows, counters, tracks = perfetto(
        trace,
        """select key, value_type, display_value from slice join args using (arg_set_id)
           where name = 'labelled' and key like 'debug.%' order by key""",
        "select name, category, dur from slice where category = 'app' order by name",
        """select o.name, i.name from flow join slice o on o.id = slice_out
           join slice i on i.id = slice_in""",
        """select name, unit, value from counter c join process_counter_track t on t.id = track_id
           where name = 'queue'""",
        "select s.name, t.name from slice s join process_track t on t.id = track_id order by 1",
    )
    assert labels == [
        ["debug.bool", "bool", "true"],
        ["debug.float", "real", "0.1"],
        ["debug.int", "int", "-9223372036854775808"],
        ["debug.long", "string", "x" * 1021 + "..."],
        ["debug.null", "string", ""],
        ["debug.text", "string", "café \\x1b[0m"],
        ["debug.uint", "uint", "7"],
    ]
    durations = {name: int(duration) for name, _, duration in slices}
    assert set(durations) == {"3 left", "consume", "fence", "job", "labelled", "upload"}
    assert durations["job"] > 20e6 and durations["upload"] > 0 and durations["fence"] == 0
    assert flows == [["labelled", "consume"]] and counters == [["queue", "bytes", "-2.5"]]
    assert tracks == [["fence", "gpu"], ["job", "job"], ["upload", "gpu"]]
