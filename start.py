"""Set up segstudio in .venv, then run it: `python3 start.py [ARGS]`, or `python3 start.py test`.

This script runs on Python 3.9 or newer, and creates .venv with the version in .python-version.
pip installs all packages, so its index and certificate settings apply. uv is used only to download
an interpreter when none of that version is installed.
"""

from __future__ import annotations

import ast
import ctypes.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON_VERSION = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
VENV_DIRECTORY = ROOT / ".venv"
SCRIPTS_DIRECTORY_NAME = "Scripts" if os.name == "nt" else "bin"
EXECUTABLE_SUFFIX = ".exe" if os.name == "nt" else ""
PROBE_TIMEOUT_SECONDS = 60

# The dependencies have wheels only for 64-bit CPython with the GIL.
PROBE_SCRIPT = f"""
import sys, sysconfig
if (
    "%d.%d" % sys.version_info[:2] == {PYTHON_VERSION!r}
    and sys.implementation.name == "cpython"
    and sys.maxsize > 2**32
    and not sysconfig.get_config_var("Py_GIL_DISABLED")
):
    print(ascii(sys.executable))
"""

# Shared libraries that Qt needs on Linux and its wheel lacks, with their Debian packages.
QT_LIBRARY_PACKAGES = {
    "EGL": "libegl1",
    "GL": "libgl1",
    "dbus-1": "libdbus-1-3",
    "fontconfig": "fontconfig",
    "glib-2.0": "libglib2.0-0",
    "xcb-cursor": "libxcb-cursor0",
    "xcb-icccm": "libxcb-icccm4",
    "xcb-keysyms": "libxcb-keysyms1",
    "xcb-shape": "libxcb-shape0",
    "xkbcommon-x11": "libxkbcommon-x11-0",
}


class SetupError(Exception):
    """A set-up failure whose message names the remedy."""


def get_executable(venv_directory: Path, name: str = "python") -> str:
    return str(venv_directory / SCRIPTS_DIRECTORY_NAME / f"{name}{EXECUTABLE_SUFFIX}")


def print_status(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_command(command: list[str], environment: dict[str, str] | None = None) -> None:
    """Run a set-up step. Its output goes to stderr, because stdout belongs to segstudio."""
    subprocess.run(command, cwd=ROOT, env=environment, check=True, stdout=sys.stderr)


def capture_output(command: list[str], environment: dict[str, str] | None = None) -> str:
    """Return the stdout of `command`, or an empty string if it fails."""
    try:
        output = subprocess.check_output(
            command,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=PROBE_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(output).strip()


def probe_interpreter(command: list[str], required_module: str = "sys") -> str | None:
    """Return the executable behind `command` if it is compatible and has `required_module`."""
    output = capture_output([*command, "-I", "-c", f"import {required_module}{PROBE_SCRIPT}"])
    return ast.literal_eval(output.splitlines()[-1]) if output else None


def iterate_interpreter_commands() -> Iterator[list[str]]:
    yield [sys.executable]
    if os.name == "nt":
        yield ["py", f"-{PYTHON_VERSION}"]
    # Every PATH entry is tried, because the first match may be an inactive version manager shim.
    for name in (f"python{PYTHON_VERSION}", "python3", "python"):
        for directory in os.get_exec_path():
            executable = Path(directory, name + EXECUTABLE_SUFFIX).absolute()
            if directory and os.access(executable, os.X_OK):
                yield [str(executable)]


def find_interpreter() -> str | None:
    """Return an installed interpreter that can create .venv. Debian's may lack ensurepip."""
    for command in iterate_interpreter_commands():
        if executable := probe_interpreter(command, "ensurepip"):
            return executable
    return None


def install_wheels(python: str, *requirements: str) -> None:
    options = ["--quiet", "--disable-pip-version-check", "--only-binary", ":all:"]
    run_command([python, "-m", "pip", "install", *options, *requirements])


def get_pip_certificate(python: str) -> str | None:
    """Return the CA bundle path from pip's configuration, if it has one."""
    lines = capture_output([python, "-m", "pip", "config", "list"]).splitlines()
    settings = dict(line.split("=", 1) for line in lines if "=" in line)
    for key in (":env:.cert", "install.cert", "global.cert"):
        if key in settings:
            return ast.literal_eval(settings[key])
    return None


def download_interpreter() -> str:
    """Return a uv-managed interpreter. If uv is not on PATH, install it temporarily."""
    environment = {
        **os.environ,
        "UV_PYTHON_PREFERENCE": "only-managed",
        "UV_PYTHON_INSTALL_BIN": "0",  # leave the user's PATH and Windows registry unchanged
        "UV_PYTHON_INSTALL_REGISTRY": "0",
    }
    with tempfile.TemporaryDirectory(prefix="segstudio-uv-") as temporary_directory:
        uv = shutil.which("uv")
        if uv is None:
            uv_venv_directory = Path(temporary_directory)
            python = get_executable(uv_venv_directory)
            run_command([sys.executable, "-m", "venv", temporary_directory])
            install_wheels(python, "uv")
            uv = get_executable(uv_venv_directory, "uv")
            environment.setdefault("UV_SYSTEM_CERTS", "1")  # as pip does
            if certificate_path := get_pip_certificate(python):
                environment.setdefault("SSL_CERT_FILE", certificate_path)
        run_command([uv, "python", "install", PYTHON_VERSION], environment)
        executable = capture_output([uv, "python", "find", "--system", PYTHON_VERSION], environment)
    if not executable:
        raise FileNotFoundError("uv does not report the interpreter that it installed")
    return executable


def create_venv() -> None:
    """Create .venv. An existing one is cleared only once an interpreter is available."""
    interpreter = find_interpreter()
    if interpreter is None:
        print_status(f"Python {PYTHON_VERSION} was not found. Downloading it with uv.")
        try:
            interpreter = download_interpreter()
        except (OSError, subprocess.CalledProcessError) as error:
            raise SetupError(
                f"Python {PYTHON_VERSION} could not be downloaded: {error}\n"
                f"Install it with its venv module, add python{PYTHON_VERSION} to PATH and retry."
            ) from error
    if os.name == "nt" and Path(sys.prefix).resolve() == VENV_DIRECTORY.resolve():
        raise SetupError("Windows cannot replace .venv while it is in use. Run `deactivate` first.")
    if VENV_DIRECTORY.is_symlink():  # --clear would empty the link's target
        VENV_DIRECTORY.unlink()
    run_command([interpreter, "-m", "venv", "--clear", str(VENV_DIRECTORY)])


def install_qt_libraries() -> None:
    """Install missing system libraries. Only the window needs them, so a failure is not fatal."""
    missing_packages = [
        package
        for library, package in QT_LIBRARY_PACKAGES.items()
        if not ctypes.util.find_library(library)
    ]
    if not missing_packages:
        return
    print_status(f"The window needs these system libraries: {' '.join(missing_packages)}")
    if not shutil.which("apt-get"):
        print_status("Install your distribution's equivalents. The commands work without them.")
        return
    apt_command = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
    try:
        run_command([*apt_command, "update"])
        run_command([*apt_command, "install", "--yes", *missing_packages])
    except (OSError, subprocess.CalledProcessError):
        print_status("Could not install them. The commands work without them.")


def compute_fingerprint(python: str) -> bytes:
    """Return the inputs whose change invalidates an installation."""
    fields = (str(ROOT), PYTHON_VERSION, os.path.realpath(python))
    return os.fsencode("\n".join(fields) + "\n") + (ROOT / "pyproject.toml").read_bytes()


def install_project(python: str, with_dev_extra: bool) -> None:
    """Install the project into .venv, unless an installation with the same fingerprint exists."""
    runtime_stamp = VENV_DIRECTORY / "installed.txt"
    stamp = VENV_DIRECTORY / "installed-dev.txt" if with_dev_extra else runtime_stamp
    stored_fingerprint = stamp.read_bytes() if stamp.exists() else None
    if Path(python).exists() and stored_fingerprint == compute_fingerprint(python):
        return
    if sys.platform == "linux":
        install_qt_libraries()
    print_status(f"Setting up .venv with Python {PYTHON_VERSION}, which takes a minute or two.")
    if not probe_interpreter([python]):
        create_venv()
    elif not probe_interpreter([python], "pip"):  # interrupted set-up, or created by uv
        run_command([python, "-m", "ensurepip"])
    install_wheels(python, "--editable", ".[dev]" if with_dev_extra else ".")
    run_command([python, "-m", "compileall", "-q", "segstudio"])  # pip skips editable sources
    for path in (runtime_stamp, stamp):
        path.write_bytes(compute_fingerprint(python))


def main(arguments: list[str]) -> int:
    python = get_executable(VENV_DIRECTORY)
    run_tests = arguments[:1] == ["test"]
    try:
        install_project(python, with_dev_extra=run_tests)
    except (OSError, SetupError, subprocess.CalledProcessError) as error:
        sys.exit(f"The set-up failed: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run start.py again to finish the set-up.")
    signal.signal(signal.SIGINT, lambda *_: None)  # the child process handles Ctrl+C
    if run_tests:
        return subprocess.call([python, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    return subprocess.call([python, "-m", "segstudio", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
