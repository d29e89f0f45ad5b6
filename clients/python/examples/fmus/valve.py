"""An FMU: a slow valve that opens while the level is below 2 m."""

from typing import Any

from pythonfmu import Fmi2Causality, Fmi2Slave, Real  # type: ignore[import-untyped]


class Valve(Fmi2Slave):  # type: ignore[misc]
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.level = 0.0
        self.inflow = 0.0
        self.register_variable(Real("level", causality=Fmi2Causality.input))
        self.register_variable(Real("inflow", causality=Fmi2Causality.output))

    def do_step(self, current_time: float, step_size: float) -> bool:
        self.inflow += (0.3 * (2 - self.level) - self.inflow) * step_size
        return True
