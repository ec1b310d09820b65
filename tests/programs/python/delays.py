"""The delays of the two shops. Each takes about a second."""

import gc
import json
import os
import threading
import time

import psycopg2


def wait_for_stock():
    time.sleep(1)


def render_report():
    end = time.thread_time() + 1
    while time.thread_time() < end:
        json.dumps([{"id": index, "name": str(index)} for index in range(500)], indent=1)


def find_orders():
    with psycopg2.connect(os.environ["SHOP_DATABASE"]) as database, database.cursor() as cursor:
        cursor.execute("select pg_sleep(1)")


def rebuild_index(is_done):
    while not is_done:
        sum(index * index for index in range(10000))


def read_many_files():
    """Each syscall gives up the GIL, and has to wait for it again."""
    is_done = []
    threading.Thread(target=rebuild_index, args=(is_done,)).start()
    end = time.monotonic() + 1
    while time.monotonic() < end:
        time.sleep(0.0001)
    is_done.append(True)


def tidy_up():
    end = time.thread_time() + 1
    while time.thread_time() < end:
        gc.collect()
