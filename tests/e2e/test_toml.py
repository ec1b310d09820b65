"""Characters beyond ASCII in a configuration, which toml++ is not given as they are."""

import tomllib

import pytest
from collect_harness import collect
from harness import one_line_error

# Of two, three and four bytes, from each range that toml++ would mistake.
LETTERS = ["é", "Ж", "あ", "\ufb50", "語", "😀"]


@pytest.mark.parametrize("letter", LETTERS)
@pytest.mark.parametrize("form", ['"{}x"', "'{}x'", '"""\\\n  {}x"""', '"\\U{1:08x}x" # {0}'])
def test_a_string_is_read_as_python_reads_it(form: str, letter: str) -> None:
    config = f"[bpf.nettrack]\nscopes = [{form.format(letter, ord(letter))}\n]"
    (scope,) = tomllib.loads(config)["bpf"]["nettrack"]["scopes"]
    one_line_error(collect(config, "--", "true", status=None), "line 2", f'"{scope}"')


@pytest.mark.parametrize("letter", LETTERS)
@pytest.mark.parametrize("form", ["{} = 1", "frequency = 1{}", "frequency {}= 1"])
def test_a_letter_outside_a_string_is_refused_by_name(form: str, letter: str) -> None:
    result = collect("[bpf.cpu_util]\n" + form.format(letter), "--", "true", status=None)
    one_line_error(result, "line 2", letter)
