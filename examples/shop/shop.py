"""The slow service of docs/tutorial.md. It makes shop.db here, and listens on loopback.

usage: python3 shop.py PORT
"""

import json
import sqlite3
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FILL = """
create table if not exists orders as
with recursive n(id) as (select 1 union all select id + 1 from n where id < 500000)
select id, id % 50000 as customer, id * 7919 % 10007 as cents from n"""


def find_orders(customer: int) -> list[tuple[int, int]]:
    with closing(sqlite3.connect("shop.db")) as shop:
        query = "select id, cents from orders where customer = ?"
        return shop.execute(query, (customer,)).fetchall()


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        _, page, customer, *_ = f"{self.path}/".split("/")
        is_order = page == "orders" and customer.isdecimal()
        body = json.dumps(find_orders(int(customer)) if is_order else "welcome").encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.execute(FILL)
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Shop).serve_forever()


if __name__ == "__main__":
    main()
