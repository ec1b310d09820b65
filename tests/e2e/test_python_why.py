"""`weft why` with no name, on Debian's gunicorn with Flask and on aiohttp, under load."""

from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest
import servers
from harness import need_root, need_tools, weft
from python_harness import DEBIAN, SCRIPTS
from servers import asked_why, main_portion
from why_harness import sql, why

pytestmark = pytest.mark.slow


@contextmanager
def shop(start, monkeypatch, command_for):
    """Yields a function that fetches paths while `why` watches, and returns its first answer."""
    need_tools("gunicorn", "wrk")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    port = servers.free_port()
    url = f"http://127.0.0.1:{port}"
    with servers.serving(command_for(port), lambda: servers.is_listening(port)) as server:
        urlopen(url).close()
        load = start("wrk", "-t", 1, "-c", 2, "-d", 300, url)

        def ask(*paths):
            with asked_why(start, server.pid) as answers:
                for path in paths:
                    urlopen(f"{url}/{path}").close()
            return answers[0]

        try:
            yield ask
        finally:
            load.kill()


def time_in(answer, function):
    return sum(
        one["dur"]
        for one in answer["evidence"]
        if function in [one.get("function"), *one.get("stack", [])]
    )


def test_gunicorn_and_flask(start, monkeypatch):
    def gunicorn(port):
        options = ["--chdir", SCRIPTS, "--threads", 4, "-b", f"127.0.0.1:{port}"]
        return ["gunicorn", *options, "--graceful-timeout", 1, "shop_flask:app"]

    with servers.postgres() as database:
        address = f"host=127.0.0.1 port={database.port} dbname=postgres user=root"
        monkeypatch.setenv("SHOP_DATABASE", address)
        with shop(start, monkeypatch, gunicorn) as ask:
            assert "py:delays.render_report" in ask("render_report")["cause"]

            cause = ask("find_orders")["cause"]
            assert f":{database.port} to answer SELECT in py:delays.find_orders" in cause

            ask("read_many_files")
            (answer,) = why("GET /read_many_files")
            held = next(one for one in answer["evidence"] if one.get("lock") == "the GIL")
            assert "py:delays.read_many_files" in held["stack"]
            holder = held["waker"]
            assert time_in(holder, "py:delays.rebuild_index") > holder["parts"]["cpu"] / 2

            assert "py:delays.tidy_up" in ask("tidy_up")["cause"]
            evidence = why("GET /tidy_up")[0]["evidence"]
            computing = next(one for one in evidence if one["part"] == "cpu")
            assert computing["function"] == "[garbage collection]"
            assert computing["stack"][0] == "py:delays.tidy_up"


def test_aiohttp(start, monkeypatch):
    def aiohttp(port):
        return [DEBIAN, SCRIPTS / "shop_aiohttp.py", port]

    with servers.sleeper() as upstream, shop(start, monkeypatch, aiohttp) as ask:
        answer = ask("wait_for_stock")
        # The slowest is that request, or one that was queued behind it.
        portion = main_portion(answer)
        assert (answer if portion["kind"] == "own" else portion)["request"] == "GET /wait_for_stock"
        assert "sleeping: clock_nanosleep in py:delays.wait_for_stock" in answer["cause"]

        answer = ask("later/wait_for_stock", "pause")
        assert "sleeping: clock_nanosleep in py:delays.wait_for_stock" in answer["cause"]

        cause = ask(f"proxied?port={upstream}")["cause"]
        assert f":{upstream} to answer GET /prices in py:__main__.ask_prices" in cause


def test_a_loop_that_ticks_waits_for_its_worker_all_the_while():
    need_root()
    Path("ticks.py").write_text("""import asyncio, time
def work(): time.sleep(2)
async def main():
    job = asyncio.create_task(asyncio.to_thread(work))
    for _ in range(12):
        await asyncio.sleep(0.1)
    await job
asyncio.run(main())
""")
    weft("record", DEBIAN, "ticks.py")
    ((pid,),) = sql("select min(pid) from threads")
    longest = max(why(f"thread:{pid}")[0]["evidence"], key=lambda one: one["dur"])
    assert longest["dur"] > 1.5e9 and time_in(longest["waker"], "py:__main__.work") > 1.5e9
