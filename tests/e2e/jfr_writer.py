"""Writes a chunk with the types of async-profiler, which Debian does not package."""

import struct

START_NS, TICKS_PER_SECOND = 1_700_000_000 * 10**9, 500_000_000
PRIMITIVES = ["boolean", "int", "long", "java.lang.String"]
EVENT = "startTime:long eventThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace"
SAMPLE = EVENT.replace("eventThread", "sampledThread") + " state:*jdk.types.ThreadState"
# A field's type starts with * if it is a key into a pool, and with [ if it is an array.
FIELDS = {
    "java.lang.Class": "name:*jdk.types.Symbol",
    "java.lang.Thread": "osName:java.lang.String osThreadId:long javaName:java.lang.String javaThreadId:long",
    "jdk.types.Symbol": "string:java.lang.String",
    "jdk.types.FrameType": "description:java.lang.String",
    "jdk.types.ThreadState": "name:java.lang.String",
    "jdk.types.Method": "type:*java.lang.Class name:*jdk.types.Symbol",
    "jdk.types.StackFrame": "method:*jdk.types.Method lineNumber:int bytecodeIndex:int type:*jdk.types.FrameType",
    "jdk.types.StackTrace": "truncated:boolean frames:[jdk.types.StackFrame",
    "jdk.ActiveSetting": "startTime:long id:long name:java.lang.String value:java.lang.String",
    "jdk.ExecutionSample": SAMPLE,
    "profiler.WallClockSample": SAMPLE + " samples:int",
    "profiler.LiveObject": EVENT + " objectClass:*java.lang.Class allocationSize:long allocationTime:long",
    "profiler.Malloc": EVENT + " address:long size:long",
}
IDS = {name: 20 + index for index, name in enumerate([*PRIMITIVES, *FIELDS])}


def encode(*values):
    out = bytearray()
    for value in values:
        if isinstance(value, str):
            value = b"\3" + encode(len(value.encode())) + value.encode()
        if isinstance(value, bytes):
            out += value
            continue
        while value > 0x7F:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def sized(*values):
    """An event, whose size is padded to three bytes."""
    size = len(encode(*values)) + 3
    return bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14]) + encode(*values)


def metadata():
    strings = {}

    def element(tag, attributes, children=()):
        words = [strings.setdefault(str(word), len(strings)) for word in [tag, *sum(attributes.items(), ())]]
        return encode(words[0], len(attributes), *words[1:], len(children), *children)

    def field(text):
        name, kind = text.split(":")
        form = {"*": {"constantPool": "true"}, "[": {"dimension": 1}}.get(kind[0], {})
        return element("field", {"name": name, "class": IDS[kind.lstrip("*[")]} | form)

    classes = [
        element("class", {"name": name, "id": number}, [field(text) for text in FIELDS.get(name, "").split()])
        for name, number in IDS.items()
    ]
    root = element("root", {}, [element("metadata", {}, classes)])
    return sized(0, 0, 0, 1, len(strings), *strings, root)


class Chunk:
    def __init__(self, **settings):
        self.pools = {}
        self.events = [sized(IDS["jdk.ActiveSetting"], 0, 0, name, value) for name, value in settings.items()]

    def key(self, kind, *values):
        pool = self.pools.setdefault(kind, {})
        return pool.setdefault(encode(*values), len(pool) + 1)

    def klass(self, name):
        return self.key("java.lang.Class", self.key("jdk.types.Symbol", name))

    def state(self, name):
        return self.key("jdk.types.ThreadState", f"STATE_{name}")

    def add(self, kind, time_ms, frames, *rest):
        """`frames` are (class or library, method, line, type), leaf first."""
        stack = [0, len(frames)]
        for owner, name, line, how in frames:
            method = self.key("jdk.types.Method", self.klass(owner), self.key("jdk.types.Symbol", name))
            stack += [method, line, 0, self.key("jdk.types.FrameType", how)]
        thread = self.key("java.lang.Thread", "GC Thread#0", 77, b"\0", 0)
        ticks = time_ms * TICKS_PER_SECOND // 1000
        self.events.append(sized(IDS[kind], ticks, thread, self.key("jdk.types.StackTrace", *stack), *rest))

    def __bytes__(self):
        pools = [
            encode(IDS[kind], len(pool), *(encode(key, value) for value, key in pool.items()))
            for kind, pool in self.pools.items()
        ]
        front, checkpoint = metadata() + b"".join(self.events), sized(1, 0, 0, 0, 0, len(pools), *pools)
        places = 68 + len(front) + len(checkpoint), 68 + len(front), 68
        header = struct.pack(">4sHH7QI", b"FLR", 2, 0, *places, START_NS, 10**9, 0, TICKS_PER_SECOND, 1)
        return header + front + checkpoint
