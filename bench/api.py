"""The cost of libprofkit's hooks when they take no sample, beside a glibc malloc and free in the same run."""

import statistics
from collections import defaultdict
from pathlib import Path

from harness import BUILD, ROOT, print_table, run, scratch, verdict

WITH_TARGET = ("allocation hook", "tick", "safepoint")


def main() -> None:
    with scratch() as name:
        program, output = Path(name) / "hooks", Path(name) / "output"
        link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lprofkit"]
        run(["cc", "-O2", f"-I{ROOT / 'include'}", ROOT / "bench" / "inputs" / "hooks.c", "-o", program, *link])
        run([program], stdout=output)
        times: dict[str, list[float]] = defaultdict(list)
        for line in output.read_text().splitlines():
            call, nanoseconds = line.split("\t")
            times[call].append(float(nanoseconds))
    pair = statistics.median(times["malloc and free"])
    rows = []
    for call, runs in times.items():
        share = statistics.median(runs) / pair
        target = f"under 0.20: {verdict(share < 0.2)}" if call in WITH_TARGET else ""
        rows.append([call, f"{statistics.median(runs):.2f}", f"{share:.2f}", target])
    print_table(["Call", "ns", "Of a malloc and free", "Target"], rows)


if __name__ == "__main__":
    main()
