"""Allocates blocks of sizes of their own in many kinds of places, and prints what `traceback` says of each stack."""

import asyncio
import functools
import gc
import json
import os
import sys
import threading
import traceback
import types

expected = {}


def qualified_name(code):
    if hasattr(code, "co_qualname"):
        return code.co_qualname
    owners = [o for o in gc.get_referrers(code) if isinstance(o, types.FunctionType)]
    return owners[0].__qualname__ if owners else code.co_name


def here():
    """The size for a block that the caller allocates on the same line."""
    size = 1_000_000 + 1000 * len(expected)
    stack = [(frame.f_code, line) for frame, line in traceback.walk_stack(sys._getframe(1))]
    expected[size] = [f"{qualified_name(code)} {code.co_filename}:{line}" for code, line in reversed(stack)]
    return size


def wrapped(function):
    @functools.wraps(function, assigned=())
    def wrapper(*args):
        return function(*args)

    return wrapper


class Cache:
    """A line of this text is no definition:

    def load(self):
    """

    def __init__(self, wanted=True):
        if wanted:
            bytes(here())

    class Shelf:
        @staticmethod
        @wrapped
        def load():
            def inner():
                return bytes(here())

            return inner()

    @property
    def size(self):
        return sorted(
            [1],
            key=lambda _: bytes(here()),
        )

    def __del__(self):
        if self.__dict__:
            bytes(here())


def produce():
    yield 1
    yield bytes(here())


def relay():
    yield from produce()


async def fetch():
    await asyncio.sleep(0)
    bytes(here())


async def serve():
    await fetch()


def descend(depth):
    return descend(depth - 1) if depth else bytes(here())


def recover():
    try:
        raise ValueError("(")
    except ValueError:
        bytes(here())
    finally:
        bytes(here())


def größe_測定():
    return [bytes(here()) for _ in range(1)]


def define(source, file):
    names = {"here": here}
    exec(compile(source, file, "exec"), names)
    return names


bytes(here())
for turn in range(100):  # so that the interpreter specializes the call
    Cache(turn == 99)
Cache.Shelf.load()
doomed = Cache(False)
doomed.sizes = doomed.size
del doomed
list(relay())
asyncio.run(serve())
descend(30)
recover()
größe_測定()
thread = threading.Thread(target=lambda: descend(1))
thread.start()
thread.join()
define("x = 1\n" * 3000 + "\n" * 700 + "def far():\n" + "\n" * 300 + "  bytes(here())\nfar()", "/𝓯/long.py")
for turn in range(20):  # each takes the memory of the one before
    define(f"def made_{turn:02}():\n  bytes(here())", f"<{turn:02}>")[f"made_{turn:02}"]()
    gc.collect()
if os.fork():
    os.wait()
else:
    descend(2)
    print(json.dumps(expected))
