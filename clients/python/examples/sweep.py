"""Runs a control loop once for each gain, and plots the results. Needs pandas and matplotlib."""

import argparse
from pathlib import Path

import pandas as pd  # type: ignore[import-untyped]
from matplotlib.figure import Figure

import tagline

GAINS = [0.2, 0.5, 0.9]


def heater(options: tagline.Options) -> None:
    degrees = 15.0
    with tagline.Federate(options, inputs=["power"], outputs=["degrees"]) as federate:
        federate.every("1 min")
        for event in federate:
            if isinstance(event, tagline.Timer):
                degrees += federate.latest("power", 0.0) - 0.02 * (degrees - 15)
                federate.send("degrees", degrees)


def controller(options: tagline.Options) -> None:
    gain = options.parameters["gain"]
    with tagline.Federate(options, inputs=["degrees"], outputs=["power"]) as federate:
        for event in federate:
            if isinstance(event, tagline.Input):
                federate.send("power", gain * (21 - event.value))


def simulate(gain: float, results: Path) -> None:
    with tagline.Rti(
        ["heater", {"name": "controller", "parameters": {"gain": gain}}],
        [("heater.degrees", "controller.degrees"), ("controller.power", "heater.power", "1 min")],
        stop_after="40 min",
        pacing="flat-out",
        results=results,
        results_ports=["heater.degrees"],
    ) as rti:
        rti.run({"heater": heater, "controller": controller}, processes=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write a CSV file for each gain, and sweep.png")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    figure = Figure()
    axes = figure.add_subplot(xlabel="minutes", ylabel="degrees")
    for gain in GAINS:
        results = folder / f"gain-{gain}.csv"
        simulate(gain, results)
        table = pd.read_csv(results)
        axes.plot(table["time"] / 60, table["value"], label=f"gain {gain}")
        print(f"gain {gain}: peak of {table['value'].max():.2f} degrees")
    axes.legend()
    figure.savefig(folder / "sweep.png")


if __name__ == "__main__":
    main()
