"""Runs the Python ring on Tagline and on HELICS in turn, and prints the median steps per second of each."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RINGS = (ROOT / "clients/python/examples/ring.py", ROOT / "benches/helics/ring.py")


def steps_per_second(ring: Path, federates: int, steps: int, *flags: str) -> float:
    command = [sys.executable, str(ring), str(federates), str(steps), *flags]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return float(output.splitlines()[-1].removesuffix(" steps/s"))


def summary(rates: tuple[float, ...]) -> str:
    return f"{statistics.median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("federates", type=int, nargs="*", default=[2, 8, 64], help="default: 2 8 64")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--work", type=int, default=40_000, help="federates times steps; default: 40000")
    arguments = parser.parse_args()

    print("| Federates | Steps | Tagline, steps/s | HELICS, steps/s | Times faster |\n|---|---|---|---|---|")
    for federates in arguments.federates:
        steps = max(1, arguments.work // federates)
        rounds = [[steps_per_second(ring, federates, steps) for ring in RINGS] for _ in range(arguments.rounds)]
        ours, theirs = zip(*rounds, strict=True)
        ratio = statistics.median(ours) / statistics.median(theirs)
        print(f"| {federates} | {steps:,} | {summary(ours)} | {summary(theirs)} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
