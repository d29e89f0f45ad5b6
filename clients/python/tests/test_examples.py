import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
MANUAL = "".join((ROOT / "docs" / page).read_text() for page in ["python.md", "cosimulation.md", "from-helics.md"])


def output_of(*command: object) -> str:
    path = os.pathsep.join([str(Path(sys.executable).parent), str(TARGET), os.environ["PATH"]])
    words = [str(word) for word in command]
    return subprocess.run(words, env=os.environ | {"PATH": path}, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_ring_runs() -> None:
    assert re.fullmatch(r"\d+ steps/s\n", output_of(sys.executable, ROOT / "clients/python/examples/ring.py", 3, 100))


@pytest.mark.parametrize("index", range(MANUAL.count("```python")))
def test_the_manual_prints_what_it_says(index: int) -> None:
    code, output = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", MANUAL, re.DOTALL)[index]
    assert output_of(sys.executable, "-c", code) == output


def test_rust_and_python_federates_read_each_others_values() -> None:
    output = output_of("tagline", "run", ROOT / "config/examples/mixed.toml")
    assert re.findall(r"navigator \| reached (.*) at", output) == ["[4, 0]", "[4, 3]", "[0, 0]"]
    assert "parked at (0.0, 0.0) after 6.05s" in output.replace("-0.0", "0.0")
