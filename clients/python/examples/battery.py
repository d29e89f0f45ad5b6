"""A charger and a battery that exchange values once a minute, as a pair of HELICS federates would.

The charger acts on its timer, and so sees the current of the minute before. The battery waits for
the voltage of the same minute, as under HELICS's `wait_for_current_time_update`.
"""

import tagline

MOST_VOLTS = 400.0
WANTED_AMPS = 30.0
CAPACITY_AMP_MINUTES = 3000.0


def next_voltage(volts: float, amps: float) -> float:
    """Steers towards a constant current, until the voltage is at its limit."""
    return min(MOST_VOLTS, volts + 0.4 * (WANTED_AMPS - amps))


def current(volts: float, charge: float) -> float:
    return max(0.0, (volts - 320 - 80 * charge) / 0.8)


def charger(options: tagline.Options) -> list[float]:
    """Returns the voltage of each minute."""
    history = []
    volts = 330.0
    # The connections have no delay, so they form a cycle. This says where a step begins.
    with tagline.Federate(options, inputs=["amps"], outputs=["volts"], depends_on={"volts": []}) as federate:
        federate.every("60 s", offset="60 s")
        for event in federate:
            if isinstance(event, tagline.Timer):
                volts = next_voltage(volts, federate.latest("amps", 0.0))
                federate.send("volts", volts)
                history.append(volts)
    return history


def battery(options: tagline.Options) -> list[float]:
    """Returns the state of charge after each minute."""
    history = []
    charge = 0.1
    with tagline.Federate(options, inputs=["volts"], outputs=["amps"]) as federate:
        federate.every("60 s", offset="60 s")
        for event in federate:
            if isinstance(event, tagline.Timer):
                federate.defer("amps")
            elif isinstance(event, tagline.Deferred):
                amps = current(federate.latest("volts"), charge)
                charge += amps / CAPACITY_AMP_MINUTES
                federate.send("amps", amps)
                history.append(charge)
    return history


def simulate() -> dict[str, list[float]]:
    connections = [("charger.volts", "battery.volts"), ("battery.amps", "charger.amps")]
    with tagline.Rti(["charger", "battery"], connections, stop_after="3 h", pacing="flat-out") as rti:
        return rti.run({"charger": charger, "battery": battery}, processes=True)


if __name__ == "__main__":
    histories = simulate()
    for minute in range(30, 181, 30):
        print(f"{minute:3} min: {histories['charger'][minute - 1]:.1f} V, {histories['battery'][minute - 1]:.1%}")
