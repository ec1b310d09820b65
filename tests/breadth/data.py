"""Generates the text, sound and picture that the programs read. They are the same in every run."""

import json
import math
import random
import struct
import wave
from pathlib import Path


def write_data(folder: Path) -> None:
    folder.mkdir()
    dice = random.Random(1)
    words = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 9))) for _ in range(3000)]
    rows = [(number, dice.choices(words, k=6)) for number in range(20000)]
    few = rows[:3000]

    (folder / "text").write_text("".join(f"{n} {' '.join(row)}\n" for n, row in rows))
    (folder / "rows.json").write_text(json.dumps([{"id": n, "words": row} for n, row in few]))
    cells = "".join(f"<tr><td>{n}</td><td>{' '.join(row)}</td></tr>\n" for n, row in few)
    (folder / "page.html").write_text(f"<html><body><table>\n{cells}</table></body></html>\n")

    with wave.open(str(folder / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 48000, 0, "NONE", ""))
        sweep = (int(9000 * math.sin(i * i / 4e6)) + dice.randrange(500) for i in range(192000))
        sound.writeframes(b"".join(struct.pack("<h", sample) for sample in sweep))

    side = range(384)
    pixels = bytes((x * y // k + (x ^ y)) % 256 for y in side for x in side for k in (64, 96, 200))
    (folder / "picture.ppm").write_bytes(b"P6\n384 384\n255\n" + pixels)
