"""Writes memtrace files for the tests. As a script, it writes `orders` to the path that it is given."""

import struct
import sys
from collections import defaultdict
from pathlib import Path

START_US = 1_700_000_000_000_000
MINOR, MAJOR, EXTERNAL = range(3)


def vint(value):
    if 0 <= value < 253:
        return bytes([value])
    if 0 <= value < 1 << 16:
        return struct.pack("<BH", 253, value)
    return struct.pack("<BI", 254, value) if 0 <= value < 1 << 32 else struct.pack("<Bq", 255, value)


def move_to_front(entries, name):
    """`entries` holds (name, list) pairs. Gives the index to write, and the text that follows it."""
    for index, entry in enumerate(entries):
        if entry[0] == name:
            entries.insert(0, entries.pop(index))
            return index, b""
    entries.insert(0, (name, entries.pop()[1] if len(entries) == 31 else []))
    return 31, name.encode() + b"\0"


class Trace:
    def __init__(self, version=2, rate=1e-3, word_bits=64):
        self.version, self.data, self.codes = version, b"", {}
        self.domains = [Domain(self, 0)]
        info = struct.pack("<dB", rate, word_bits) + b"/opt/demo/shop.exe\0host\0\0" + struct.pack("<Q", 77)
        self.domains[0].event(0, 0, info + (b"\0" if version >= 2 else b""))
        self.domains[0].flush()

    def spawn(self):
        self.domains.append(Domain(self, len(self.domains)))
        return self.domains[-1]

    def finish(self):
        for domain in self.domains:
            domain.flush()
        return self.data


class Domain:
    """A stack is a list of locations, outermost first. A location is a tuple of (file, function, line) frames."""

    def __init__(self, trace, number):
        self.trace, self.number = trace, number
        self.first_id = self.next_id = number * 10_000
        self.files, self.previous = [], []
        self.cache, self.follows = defaultdict(int), defaultdict(int)
        self.check = (0xFFFF, 0, 0)
        self.body, self.times = b"", []

    def event(self, kind, time_us, body):
        self.times.append(START_US + time_us)
        self.body += struct.pack("<I", kind << 25 | self.times[-1] % (1 << 25)) + body

    def repeat(self, kind, time_us, body, count):
        """The same event `count` times, without the cost of writing each."""
        start = len(self.body)
        self.event(kind, time_us, body)
        self.body += self.body[start:] * (count - 1)

    def flush(self, pid=77):
        if not self.body:
            return
        header = struct.pack("<QQIHQ", self.times[0], self.times[-1], 0, self.trace.version, pid)
        header += struct.pack("<H", self.number) if self.trace.version >= 3 else b""
        header += struct.pack("<HHQQQ", *self.check, self.first_id, self.next_id)
        self.trace.data += struct.pack("<II", 0xC1FC1FC1, 8 * (8 + len(header) + len(self.body))) + header + self.body
        slot = max(self.cache, default=0)
        self.check = (slot, self.follows[slot], self.cache[slot])
        self.body, self.times, self.first_id = b"", [], self.next_id

    def define(self, time_us, location):
        code = self.trace.codes.setdefault(location, 1 + len(self.trace.codes))
        body = struct.pack("<QB", code, len(location))
        for file, function, line in location:
            file_index, file_text = move_to_front(self.files, file)
            function_index, function_text = move_to_front(self.files[0][1], function)
            body += (line | file_index << 38 | function_index << 43).to_bytes(6, "little") + file_text + function_text
        self.event(1, time_us, body)

    def codewords(self, codes):
        words, slot = [], 0
        while codes:
            code, *codes = codes
            self.follows[slot] = slot = 1 + code % 61  # few slots, so that codes evict each other
            if self.cache[slot] != code:
                self.cache[slot] = code
                words.append(struct.pack("<HQ", slot << 2 | 3, code))
                continue
            head, run = slot << 2, 0
            while codes and run < 255 and self.cache[self.follows[slot]] == codes[0]:
                slot, codes, run = self.follows[slot], codes[1:], run + 1
            words.append(struct.pack("<H", head | run) if run < 2 else struct.pack("<HB", head | 2, run))
        return words

    def alloc(self, time_us, stack, words=3, samples=1, source=MINOR, shared=None):
        for location in stack:
            if location not in self.trace.codes:
                self.define(time_us, location)
        codes = [self.trace.codes[location] for location in stack]
        if shared is None:
            pairs = enumerate(zip(codes, self.previous, strict=False))
            shared = next((i for i, (a, b) in pairs if a != b), min(len(codes), len(self.previous)))
            rest, self.previous = self.codewords(codes[shared:]), codes
        else:
            rest = self.codewords(codes)
        if 1 <= words <= 16 and samples == 1 and source == MINOR and len(rest) < 256:
            self.event(100 + words, time_us, vint(shared) + bytes([len(rest)]) + b"".join(rest))
        else:
            head = vint(words) + vint(samples) + bytes([source]) + vint(shared) + struct.pack("<H", len(rest))
            self.event(2, time_us, head + b"".join(rest))
        self.next_id += 1
        return self.next_id - 1

    def promote(self, time_us, block, count=1):
        self.repeat(3, time_us, vint(self.next_id - 1 - block), count)

    def collect(self, time_us, block):
        self.event(4, time_us, vint(self.next_id - 1 - block))


def at(function, line=1):
    return (("shop.ml", function, line),)


def orders(version=3, **options):
    """Samples: 1 in `pack` (inlined into `ship`), 5 in `order`, 300 in `stock`, 2 external in `scan`."""
    trace = Trace(version, **options)
    main = trace.domains[0]
    root = [(), at("Shop.main", 90)]
    parcel = main.alloc(1_000, [*root, at("Shop.ship", 40) + (("box.ml", "Box.pack", 7),)])
    order = main.alloc(2_000, [*root, at("Shop.order", 20)], words=999, samples=5, source=MAJOR)
    main.promote(3_000, parcel)
    main.flush()
    stock = main.alloc(4_000, [*root, at("Shop.stock", 30)], words=299_999, samples=300, source=MAJOR)
    main.collect(5_000, stock)
    main.collect(6_000, order)
    tracer = (("memprof_tracer.ml", "Memtrace__Memprof_tracer.ext_alloc_slowpath", 9),)
    main.alloc(7_000, [*root, at("Shop.scan", 60), tracer], words=2_000, samples=2, source=EXTERNAL)
    return trace.finish()


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(orders())
