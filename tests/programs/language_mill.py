"""Spends its CPU time in one function, and keeps memory in another."""

import time


def grind():
    while time.process_time() < 0.5:
        sum(range(50_000))


def fill_sacks():
    return [b"f" * (400 + i % 2) for i in range(80_000)]


sacks = fill_sacks()
grind()
