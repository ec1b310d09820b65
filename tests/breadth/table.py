"""Reads the table of programs. The head of programs.toml describes the fields."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Program:
    name: str
    kind: str
    run: str
    debian: list[str] = field(default_factory=list)
    conda: str = ""
    prepare: str = ""
    client: str = ""
    stdin: str = "/dev/null"
    env: dict[str, str] = field(default_factory=dict)
    status: int = 0
    refuses_root: bool = False
    sample: bool = False


def read_programs(path: Path) -> list[Program]:
    kinds = tomllib.loads(path.read_text())
    return [Program(name, kind, **entry) for kind in kinds for name, entry in kinds[kind].items()]
