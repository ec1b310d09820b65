"""For gunicorn. GET /NAME runs that delay, and GET / none."""

import delays
from flask import Flask

app = Flask(__name__)


@app.get("/")
def index():
    return "ok"


@app.get("/<name>")
def delayed(name):
    getattr(delays, name)()
    return "ok"
