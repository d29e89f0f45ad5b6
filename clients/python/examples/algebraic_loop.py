"""A cell and a load of constant power. The voltage depends on the current, and the current on the voltage.

At each step the two answer each other, a microstep a round, until the current no longer changes.
Only when the instant has settled does the cell commit its state.
"""

import tagline

STEP_SECONDS = 10
OHMS = 0.5
TOLERANCE_AMPS = 1e-12


def open_circuit_volts(used_coulombs: float) -> float:
    return 12.6 - used_coulombs / 2000


def watts(seconds: float) -> float:
    return 20 + seconds / 4


def cell(options: tagline.Options) -> list[tuple[float, float]]:
    """Returns each step's time and current."""
    steps = []
    used_coulombs = 0.0
    with tagline.Federate(options, inputs=["amps"], outputs=["volts"], iterates=True) as federate:
        federate.every(f"{STEP_SECONDS} s")
        for event in federate:
            amps = federate.latest("amps", 0.0)
            match event:
                case tagline.Timer() | tagline.Input():
                    federate.send("volts", open_circuit_volts(used_coulombs) - OHMS * amps)
                case tagline.Settled():
                    used_coulombs += amps * STEP_SECONDS
                    steps.append((event.time.total_seconds(), amps))
    return steps


def load(options: tagline.Options) -> list[tuple[float, float]]:
    """Returns each step's time and voltage."""
    steps = []
    sent_amps = 0.0
    with tagline.Federate(options, inputs=["volts"], outputs=["amps"], iterates=True) as federate:
        for event in federate:
            match event:
                case tagline.Input("volts", volts):
                    amps = watts(event.time.total_seconds()) / volts
                    # Silence ends the iteration.
                    if abs(amps - sent_amps) > TOLERANCE_AMPS:
                        federate.send("amps", amps)
                        sent_amps = amps
                case tagline.Settled():
                    steps.append((event.time.total_seconds(), federate.latest("volts")))
    return steps


def simulate() -> dict[str, list[tuple[float, float]]]:
    connections = [("cell.volts", "load.volts", "0"), ("load.amps", "cell.amps", "0")]
    with tagline.Rti(["cell", "load"], connections, stop_after="60 s", pacing="flat-out") as rti:
        return rti.run({"cell": cell, "load": load}, processes=True)


if __name__ == "__main__":
    steps = simulate()
    for (seconds, amps), (_, volts) in zip(steps["cell"], steps["load"], strict=True):
        print(f"{seconds:2.0f} s: {volts:.6f} V, {amps:.6f} A")
