"""A threaded Python program that checks its own results. It speaks as tests/programs/outside_host.c does."""

import json
import os
import signal
import socket
import sys
import threading
import time
import zlib
from collections.abc import Callable

left, right = socket.socketpair()
woken, waker = socket.socketpair()
sent = taken = 0
is_over = False


def convert() -> None:
    value = [{"key": str(n) * 50, "list": list(range(n))} for n in range(60)]
    assert json.loads(zlib.decompress(zlib.compress(json.dumps(value).encode()))) == value


def talk() -> None:
    message = os.urandom(50_000)
    left.sendall(message)
    assert right.recv(len(message), socket.MSG_WAITALL) == message


def send_signal() -> None:
    global sent, taken
    sent += 1
    signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
    taken += woken.recv(1) == bytes([signal.SIGUSR1])
    time.sleep(0.001)


steps = {convert: 0, talk: 0, send_signal: 0}


def work(step: Callable[[], None]) -> None:
    while not is_over:
        step()
        steps[step] += 1


threading.excepthook = lambda failure: os.abort()
waker.setblocking(False)
signal.signal(signal.SIGUSR1, lambda signo, frame: None)
signal.set_wakeup_fd(waker.fileno())
threads = [threading.Thread(target=work, args=[step]) for step in steps]
for thread in threads:
    thread.start()
print("ready", flush=True)
for _ in sys.stdin:
    for step, before in list(steps.items()):
        while steps[step] == before:
            time.sleep(0.001)
    print("ready", flush=True)
is_over = True
for thread in threads:
    thread.join()
print(f"{sent - taken} lost")
