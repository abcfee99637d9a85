"""The process behind `segstudio` and `python -m segstudio`."""

import gc
import os


def start() -> int:
    """Run the command line, without the costs that a short process need not bear."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every package
    gc.set_threshold(100_000)  # imports make many objects, and no garbage
    from segstudio.cli import main

    try:
        return main()
    finally:
        gc.freeze()  # or Python searches all objects once more as it exits


if __name__ == "__main__":
    raise SystemExit(start())
