"""The command line. Commands import the engine when they run, so that help is quick."""

import io
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter

from segstudio.cli.batch import batch
from segstudio.cli.compare import compare
from segstudio.cli.learn import learn
from segstudio.cli.papers import paper
from segstudio.cli.report import announce_compiling
from segstudio.cli.score import score
from segstudio.cli.segment import segment
from segstudio.cli.window import window
from segstudio.errors import InputError


def _app() -> App:
    app = App(
        name="segstudio",
        help="Segment images, and carry what was learned on one image to the rest.\n\n"
        "Without a command, it opens the window.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    app.default(window)
    app.command(segment, sort_key=0)
    app.command(learn, sort_key=1)
    app.command(batch, sort_key=2)
    app.command(score, sort_key=3)
    app.command(compare, sort_key=4)
    app.command(paper())
    return app


def _check_command(app: App, words: list[str]) -> None:
    if words and not (words[0] in app or words[0].startswith("-") or Path(words[0]).exists()):
        near = get_close_matches(words[0], list(app), 1)
        hint = f"Did you mean {near[0]}?" if near else "See --help."
        raise InputError(f"'{words[0]}' is neither a file nor a command. {hint}")


def _usage_fault(error: CycloptsError, words: list[str]) -> str:
    if not error.command_chain and words[1:] and Path(words[0]).exists():
        return "A file alone opens in the window. Put a command such as `segment` before it."
    see = f"See `segstudio {' '.join([*(error.command_chain or ()), '--help'])}`."
    missing = error.argument if isinstance(error, MissingArgumentError) else None
    if missing and missing.name == "--output" and not {"-o", "--output"} & set(words):
        return f"Say where to write with -o or --output. {see}"
    return f"{error} {see}"


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 1 for bad input, 2 for bad usage."""
    app, words = _app(), sys.argv[1:] if argv is None else list(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has few characters
        sys.stdout.reconfigure(errors="replace")
    if argv is None:  # the process is ours
        announce_compiling()
    try:
        _check_command(app, words)
        app(words, exit_on_error=False, print_error=False)
        print(end="", flush=True)
    except CycloptsError as error:
        print(f"segstudio: {_usage_fault(error, words)}", file=sys.stderr)
        return 2
    except InputError as error:
        print(f"segstudio: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("segstudio: There is not enough memory for this image.", file=sys.stderr)
        return 1
    except BrokenPipeError:  # as after `| head`; Python would flush once more as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("segstudio: Stopped.", file=sys.stderr)
        return 130
    return 0
