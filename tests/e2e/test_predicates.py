"""A selector's filter in the kernel. A recording keeps the syscalls that BPF let through."""

import re

import pytest
from harness import need_root, weft


@pytest.mark.parametrize(
    "text, kept",
    [
        ('filename ~ "/no/*" && !(filename == "/no/b")', "ac"),
        ('filename == "/no/a" || retval == -2 && filename ~ "*/c"', "ac"),
        ("filename == /no/b && ret == -ENOENT", "b"),
        # BPF makes the first comparison, and leaves the second to the reader.
        ('filename != "/no/a" && filename[4] == 99', "bc"),
    ],
)
def test_the_kernel_applies_what_it_can(text, kept):
    need_root()
    program = ["sh", "-c", "cat /no/a /no/b /no/c; true"]
    weft("record", "--no-calls", "--no-event", "-E", f"syscall:openat/({text})/", *program)
    shown = weft("trace", "-i", "weft.data")
    assert "".join(re.findall(r'"/no/(\w)"', shown.stdout + shown.stderr)) == kept
