"""Time every method, feature set, file type and workflow: `python benchmarks/run.py`.

A cell is seconds / peak MiB, and in brackets the longest wait in milliseconds (see faces.py). Each
is one run, in its own process, on pixels that this run draws afresh. It prints Markdown.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from cases import CASES, write_inputs
from faces import FACES

WARM_UP_SIDE = 256


def measured(face, name, folders, limit):
    command = [sys.executable, Path(__file__).with_name("faces.py"), face, name, *folders]
    child = psutil.Popen(command, stdout=subprocess.PIPE)
    peak = 0
    started = time.monotonic()
    while child.poll() is None:
        with suppress(psutil.Error):
            family = [child, *child.children()]
            peak = max(peak, family[-1].memory_info().rss)
            late = time.monotonic() - started > limit
            if late or psutil.virtual_memory().available < 2**30:
                for process in family:
                    process.kill()
                child.communicate()
                return f"over {limit:g}" if late else "out of memory"
        time.sleep(0.02)
    said = child.communicate()[0]
    if child.returncode:
        return "failed"
    if "seconds" not in (found := json.loads(said)):
        print(*found.values(), end="", file=sys.stderr)
        return "refused" if found else ""
    wait = f" ({1000 * found['wait']:.0f})" if found["wait"] else ""
    return f"{found['seconds']:.2f} / {peak / 2**20:.0f}{wait}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[256, 2048, 8192])
    parser.add_argument("--faces", nargs="+", choices=FACES, default=list(FACES))
    parser.add_argument("--only", nargs="+", default=[""], help="words in the names of the cases")
    parser.add_argument("--limit", type=float, default=120, help="seconds for one process")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        write_inputs(small := Path(temporary, "small"), WARM_UP_SIDE, given.seed + 1)
        for side in given.sides:
            write_inputs(inputs := Path(temporary, str(side)), side, given.seed)
            print(f"\n| {side}², seed {given.seed} |", *(f"{face} |" for face in given.faces))
            print("|---" * (len(given.faces) + 1) + "|")
            for name in CASES:
                if any(word in name for word in given.only):
                    cells = [measured(f, name, (small, inputs), given.limit) for f in given.faces]
                    print(f"| {name} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
