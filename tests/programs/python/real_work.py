"""usage: real_work.py ROUNDS [PROFILE]. Formats, parses and compares with the standard library."""

import ast
import asyncio
import cProfile
import difflib
import io
import json
import pprint
import sys
import tokenize


async def fetch(index):
    await asyncio.sleep(0)
    return json.dumps({"index": [index] * 5}, indent=1)


async def gather():
    doomed = asyncio.ensure_future(asyncio.sleep(100))
    texts = await asyncio.gather(*map(fetch, range(50)))
    doomed.cancel()
    return texts


def work():
    with open(pprint.__file__, encoding="utf-8") as file:
        source = file.read()
    for _ in range(int(sys.argv[1])):
        lines = ast.unparse(ast.parse(source)).splitlines()
        list(difflib.unified_diff(source.splitlines(), lines))
        list(tokenize.generate_tokens(io.StringIO(source).readline))
        pprint.pformat(asyncio.run(gather()))


if sys.argv[2:]:
    profile = cProfile.Profile()
    profile.runcall(work)
    with open(sys.argv[2], "w", encoding="utf-8") as out:
        entries = [entry for entry in profile.getstats() if not isinstance(entry.code, str)]
        json.dump([(entry.code.co_qualname, entry.callcount) for entry in entries], out)
else:
    work()
