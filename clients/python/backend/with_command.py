"""A build backend that adds the `tagline` command to maturin's wheel.

maturin builds an extension or a program, but not both. The command is the native program and no Python script,
since a deployment may start it thousands of times.
"""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin  # type: ignore[import-not-found]

PACKAGE = Path(__file__).resolve().parents[1]
DATA = PACKAGE / "wheel-data"


@contextmanager
def command_in_data() -> Iterator[None]:
    """Builds the command into the folder whose files pip installs on the PATH."""
    shutil.rmtree(DATA, ignore_errors=True)
    try:
        install = ["cargo", "install", "--locked", "--no-track", "--profile", "wheel"]
        subprocess.run([*install, "--path", str(PACKAGE.parents[1]), "--root", str(DATA)], check=True)
        (DATA / "bin").rename(DATA / "scripts")
        yield
    finally:
        shutil.rmtree(DATA, ignore_errors=True)


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> Any:
    with command_in_data():
        return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> Any:
    with command_in_data():
        return maturin.build_editable(wheel_directory, config_settings, metadata_directory)
