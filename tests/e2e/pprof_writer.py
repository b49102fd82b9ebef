"""Writes small pprof files, so that a test can state exactly what one holds."""

INLINES = " inlines "


def varint(n):
    n &= 2**64 - 1
    out = bytearray()
    while n > 127:
        out.append(n & 127 | 128)
        n >>= 7
    return bytes(out + bytes([n]))


def number(field, n):
    return varint(field << 3) + varint(n)


def message(field, body):
    return varint(field << 3 | 2) + varint(len(body)) + body


def pprof(types, samples, *, packed=True, period=None, drop=None, keep=None):
    """`types` are (type, unit). A sample is ("root;leaf", values) or ("root;leaf", values, labels).

    "outer inlines inner" is one location, with an inlined call.
    """
    strings, functions = [""], []

    def string(text):
        if text not in strings:
            strings.append(text)
        return strings.index(text)

    def location(name):
        if name not in functions:
            functions.append(name)
        return functions.index(name) + 1

    def repeated(field, numbers):
        if packed:
            return message(field, b"".join(map(varint, numbers)))
        return b"".join(number(field, n) for n in numbers)

    out = bytearray().join(message(1, number(1, string(t)) + number(2, string(u))) for t, u in types)
    for stack, values, *labels in samples:
        body = repeated(1, [location(name) for name in reversed(stack.split(";")) if name]) + repeated(2, values)
        for key, value in (labels[0] if labels else {}).items():
            field = number(2, string(value)) if isinstance(value, str) else number(3, value)
            body += message(3, number(1, string(key)) + field)
        out += message(2, body)
    for n, name in enumerate(functions, 1):
        lines = [message(4, number(1, location(part)) + number(2, 10 * n)) for part in reversed(name.split(INLINES))]
        out += message(4, number(1, n) + b"".join(lines))
        out += message(5, number(1, n) + number(2, string(name)) + number(4, string("main.go")))
    if period:
        out += message(11, number(1, string(period[0])) + number(2, string(period[1]))) + number(12, period[2])
    out += number(7, string(drop or "")) + number(8, string(keep or ""))
    return bytes(out) + b"".join(message(6, text.encode(errors="surrogateescape")) for text in strings)
