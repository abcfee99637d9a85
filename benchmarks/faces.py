"""One measurement in a process of its own: `faces.py FACE CASE SMALL_INPUTS INPUTS`.

The small inputs warm the process up. It prints the seconds, and the longest wait: between two
chances to cancel for the API, and between two events for the window.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import CASES, COMPARED

import segstudio
from segstudio.io.masks import read_mask


class Pulse:
    def __init__(self):
        self.last, self.longest = time.perf_counter(), 0.0

    def __call__(self, *_):
        now = time.perf_counter()
        self.last, self.longest = now, max(self.longest, now - self.last)


def options(case, folder):
    taught = {"knowledge": folder / f"{case.knowledge}.json"} if case.knowledge else {}
    return case.settings | taught | ({"strokes": folder / "strokes.png"} if case.strokes else {})


def api(case, folder, out):
    path, given = folder / case.file, options(case, folder)
    if case.kind == "batch":
        return lambda pulse: segstudio.run_batch(path, out, progress=pulse, **given)
    if case.kind == "compare":
        return lambda pulse: segstudio.compare(
            path, folder / "truth.png", methods=COMPARED, seeds=1, progress=pulse
        )
    if case.kind == "stroke":
        image = segstudio.read_image(path)
        strokes = read_mask(folder / "strokes.png")
        segstudio.segment(image, strokes=strokes)
        strokes[0, :3] = read_mask(folder / "truth.png")[0, 0]
        return lambda pulse: segstudio.segment(image, strokes=strokes, progress=pulse)
    if case.kind == "segment":
        return lambda pulse: segstudio.segment(path, progress=pulse, **given)
    return None


def command(case, folder, out):
    path = folder / case.file
    named = [part for key, value in options(case, folder).items() for part in (f"--{key}", value)]
    comparing = ["--truth", folder / "truth.png", "--seeds", 1, "--methods", *COMPARED]
    arguments = {
        "segment": ["segment", path, "-o", out / "labels.tif", *named],
        "batch": ["batch", path, "-o", out, *named],
        "compare": ["compare", path, "-o", out, *comparing],
    }.get(case.kind)

    def work(pulse):
        done = subprocess.run(
            [sys.executable, "-m", "segstudio", *map(str, arguments)], capture_output=True
        )
        if done.returncode:
            raise segstudio.InputError(done.stderr.decode())

    return arguments and work


def peer(case, folder, out):
    import peers

    work = case.peer and getattr(peers, case.peer)(case, folder)
    return work and (lambda pulse: work())


def window(case, folder, out):
    import driving

    return driving.prepare(case, folder, out, options(case, folder))


FACES = {"API": api, "command": command, "window": window, "peer": peer}


def main(face, name, *folders):
    for folder in folders:
        with tempfile.TemporaryDirectory() as out:
            try:
                if not (work := FACES[face](CASES[name], Path(folder), Path(out))):
                    return {}
                pulse, started = Pulse(), time.perf_counter()
                work(pulse)
            except (segstudio.InputError, ImportError) as error:
                return {"refused": str(error)}
            seconds = time.perf_counter() - started
            pulse()
    return {"seconds": seconds, "wait": pulse.longest if face in ("API", "window") else None}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
