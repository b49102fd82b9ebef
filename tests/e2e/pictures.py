"""Reads the pictures that profkit draws."""

import struct
import subprocess
import zlib
from dataclasses import dataclass
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


@dataclass
class Box:
    name: str
    tooltip: str
    label: str
    classes: list
    x: float
    y: float
    width: float
    fill: str
    coloured_width: float  # of the rectangle drawn last, which in a comparison is the change
    colour: str


class Flame:
    """A flame graph as a viewer without scripts sees it. Indexing finds the one box with a name."""

    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.captions = " ".join(text.text for text in self.root.findall(f"{SVG}text"))
        notes = self.root.find(f"{SVG}g[@id='notes']")
        self.note_lines, self.notes = [text.text for text in notes.findall(f"{SVG}text")], notes.findtext(f"{SVG}title")
        self.boxes = []
        for group in self.root.find(f"{SVG}g"):
            tooltip, rects = group.findtext(f"{SVG}title"), group.findall(f"{SVG}rect")
            self.boxes.append(
                Box(
                    tooltip.split("\n")[0].rpartition(" (")[0],
                    tooltip,
                    group.findtext(f"{SVG}text", ""),
                    group.get("class").split(),
                    *(float(rects[0].get(key)) for key in ("x", "y", "width")),
                    rects[0].get("fill"),
                    float(rects[-1].get("width")),
                    rects[-1].get("fill"),
                )
            )
        self.names = [box.name for box in self.boxes]

    def __getitem__(self, name):
        (box,) = [box for box in self.boxes if box.name == name]
        return box


def chart_words(svg):
    """The texts that a chart draws."""
    return ElementTree.fromstring(svg).findtext(f"{SVG}desc").split("\n")


def pdf_text(path):
    return subprocess.run(["pdftotext", path, "-"], check=True, capture_output=True, encoding="utf-8").stdout


def paeth(left, up, corner):
    return min((left, up, corner), key=lambda guess: abs(left + up - corner - guess))


class Png:
    """An 8-bit RGB image. Decoding is slow, so keep it small."""

    def __init__(self, data):
        assert data[:8] == b"\x89PNG\r\n\x1a\n" and data[24:26] == b"\x08\x02"
        self.width, self.height = struct.unpack(">II", data[16:24])
        self.packed, self.rows, at = b"", [], 8
        while at < len(data):
            length, kind = struct.unpack(">I4s", data[at : at + 8])
            self.packed += data[at + 8 : at + 8 + length] if kind == b"IDAT" else b""
            at += length + 12

    def decode(self):
        raw, stride = zlib.decompress(self.packed), 3 * self.width + 1
        predictors = [None, lambda a, b, c: a, lambda a, b, c: b, lambda a, b, c: (a + b) // 2, paeth]
        above = bytes(stride + 2)
        for start in range(0, len(raw), stride):
            row = bytearray(3) + raw[start + 1 : start + stride]
            if predict := predictors[raw[start]]:
                for i in range(3, len(row)):
                    row[i] = (row[i] + predict(row[i - 3], above[i], above[i - 3])) & 255
            self.rows.append(row[3:])
            above = row

    def colour(self, x, y):
        if not self.rows:
            self.decode()
        return "#" + self.rows[y][3 * x : 3 * x + 3].hex()
