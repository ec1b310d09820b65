"""Runs compilers for the arm64 guest, which asks through files. ask-host is the other end.

usage: serve_tools.py TOOLS WORK

The guest sees WORK/out. Its temporary files are in WORK/tmp, and are copied to the same path here.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path


def words_in(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).split("\0")[:-1]


def versions(folder: Path) -> set[tuple[Path, int]]:
    files = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {(path, path.lstat().st_mtime_ns) for path in files}


def serve(request: Path, tools: Path, copies: Path) -> int:
    directory, tool, *arguments = words_in(request.with_suffix(".words"))
    settings = dict(word.split("=", 1) for word in words_in(request.with_suffix(".settings")))
    shutil.rmtree(copies, ignore_errors=True)
    copies.mkdir()
    subprocess.run(["tar", "-xPf", request.with_suffix(".files")], check=True)
    before = versions(copies)
    stdin = request.with_suffix(".stdin")
    result = subprocess.run(
        [tools / tool, *arguments],
        cwd=directory if Path(directory).is_dir() else copies,
        env={**os.environ, **settings},
        input=stdin.read_bytes() if stdin.exists() else b"",
        capture_output=True,
    )
    request.with_suffix(".stdout").write_bytes(result.stdout)
    request.with_suffix(".stderr").write_bytes(result.stderr)
    if changed := versions(copies) - before:
        with tarfile.open(request.with_suffix(".changed"), "w") as archive:
            for path, _ in changed:
                member = archive.gettarinfo(path)
                member.name = str(path)
                with open(path if member.isfile() else os.devnull, "rb") as content:
                    archive.addfile(member, content)
    return result.returncode


def main() -> None:
    tools, work = map(Path, sys.argv[1:])
    parent = os.getppid()
    while os.getppid() == parent:
        for request in (work / "out" / "requests").glob("*.ready"):
            request.unlink()
            try:
                status = serve(request, tools, work / "tmp")
            except (OSError, subprocess.CalledProcessError) as error:
                request.with_suffix(".stderr").write_text(f"serve_tools.py: {error}\n")
                status = 126
            request.with_suffix(".status").write_text(str(status))
        time.sleep(0.02)


if __name__ == "__main__":
    main()
