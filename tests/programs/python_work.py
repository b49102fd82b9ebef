"""Usage: python_work.py SCENARIO. Work whose cost is known."""

import json
import mmap
import multiprocessing
import queue
import sys
import threading
import time
import zlib


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def light():
    spin(0.1)


def heavy():
    spin(0.3)


def squeeze(seconds=0.2):
    text, end = json.dumps(list(range(30000))).encode(), time.thread_time() + seconds
    while time.thread_time() < end:
        zlib.compress(text, 9)


def cpu():
    worker = threading.Thread(target=heavy)
    worker.start()
    light()
    squeeze()
    worker.join()


def callback():
    import sqlite3

    database = sqlite3.connect(":memory:")
    database.create_function("heavy", 0, heavy)
    database.execute("SELECT heavy()")


def multiply():
    import numpy

    numbers, end = numpy.random.random(200_000), time.thread_time() + 0.3
    while time.thread_time() < end:
        numpy.sort(numbers)


def processes():
    for method, work in [("fork", heavy), ("spawn", light)]:
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()


def nap():
    time.sleep(0.4)


def listen(inbox):
    inbox.get()


def waits():
    inbox = queue.Queue()
    threading.Thread(target=listen, args=[inbox]).start()
    nap()
    inbox.put(1)


def answer():
    for _ in range(40):
        squeeze(0.005)
        spin(0.01)


def requests():
    print("ready", flush=True)
    return sys.stdin


def serve():
    threading.Thread(target=listen, args=[queue.Queue()], daemon=True).start()
    for _ in requests():
        answer()
        print("served", flush=True)


def store():
    """Keeps more for each request, and answers with the functions of Python's allocator."""
    import ctypes

    kept, allocator = [], (ctypes.c_void_p * 5)()
    for _ in requests():
        kept.append(hoard(5000))
        ctypes.pythonapi.PyMem_GetAllocator(2, allocator)
        print(*allocator, flush=True)


def untrace():
    import tracemalloc

    for _ in requests():
        tracemalloc.stop()
        print("stopped", flush=True)


def grow():
    block = bytearray()
    for _ in range(100):  # from an arena to `malloc`
        block += b"0123456789"
    del block[100:]
    return block


def hoard(count=40_000):
    words = [f"word{i}" * 3 for i in range(count)]
    pages = [bytes(400 + i % 200) for i in range(count)]
    grown = [grow() for _ in range(count // 40)]
    return words, pages, grown, recycle(count // 4)


def recycle(count):
    """Python would hand each dropped list and dict to the line that keeps one."""
    lists, dicts = [None] * count, [None] * count
    for i in range(count):
        len([]) + len({})
        lists[i] = []
        dicts[i] = {}
    return lists, dicts


def drop(byte=b"x"):
    for _ in b"." * 20_000:
        byte * 400  # small_at_once
        byte * 4000  # large_at_once
        first = byte * 4000  # before_another
        second = byte * 400
        del first
        first = byte * 4000  # before_a_free
        del second, first


def drop_beside_a_thread():
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    drop()


def resize():
    """Blocks that pass between Python's arenas and `malloc`, and small ones that stay with the latter."""
    for _ in range(10_000):
        block = bytearray(40)
        block *= 10  # to_pooled
        block *= 10  # to_large
        del block[450:]  # to_shrunk
        del block[200:]  # to_smaller


def nest():
    """Freeing these overflows the stack unless Python guards against it."""
    import xxsubtype

    class Own(list):
        pass

    for wrap in (lambda x: [x], lambda x: {0: x}, lambda x: Own([x]), lambda x: xxsubtype.spamlist([x])):
        nested = None
        for _ in range(300_000):
            nested = wrap(nested)


def nest_watched():
    import _testcapi

    watcher, nested = _testcapi.add_dict_watcher(0), None
    for _ in range(300_000):
        nested = {0: nested}
        _testcapi.watch_dict(watcher, nested)


def memory():
    return hoard()


def traced():
    """Prints the peak and its lines, as `tracemalloc` has them."""
    import tracemalloc

    tracemalloc.start()
    kept = hoard()
    peak, lines = tracemalloc.get_traced_memory()[1], tracemalloc.take_snapshot().statistics("lineno")
    print(json.dumps([peak, {str(line.traceback): [line.size, line.count] for line in lines if line.count > 900}]))
    return kept


def resident():
    kept = hoard()
    time.sleep(0.3)
    return kept


def churn():
    """Enters and leaves the interpreter as often as it can, and ends with threads that are still at it."""

    def count():
        yield from range(3)

    def turn(depth):
        return sum(map(turn, [depth - 1])) + sum(count()) if depth else eval("1")

    def forever():
        while True:
            zlib.compress(bytes(turn(5)))

    class Lingerer:
        """Python itself can crash if a thread still waits for the GIL when the interpreter is freed."""

        def __del__(self, sleep=time.sleep):
            sleep(0.25)

    sys.lingerer = Lingerer()
    for _ in range(2):
        threading.Thread(target=forever, daemon=True).start()
    end = time.process_time() + 0.5
    while time.process_time() < end:
        assert turn(40) == 121


def contend():
    lock, event = threading.Lock(), threading.Event()

    def want():
        with lock:
            pass

    def idle():
        event.wait()

    with lock:
        threads = [threading.Thread(target=target) for target in (want, idle)]
        for thread in threads:
            thread.start()
        time.sleep(0.45)
    event.set()


def huge():
    kept = []
    for _ in range(4):
        kept.append(mmap.mmap(-1, 32 << 20, mmap.MAP_PRIVATE))
        kept[-1].madvise(mmap.MADV_HUGEPAGE)
        kept[-1][::4096] = bytes(8192)
        time.sleep(0.05)


def deep(depth=600):
    return deep(depth - 1) if depth else light()


if __name__ == "__main__":
    result = globals()[sys.argv[1]]()
    print("done")
