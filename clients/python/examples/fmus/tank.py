"""An FMU: a tank that leaks in proportion to its level."""

from typing import Any

from pythonfmu import Fmi2Causality, Fmi2Slave, Real  # type: ignore[import-untyped]


class Tank(Fmi2Slave):  # type: ignore[misc]
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.inflow = 0.0
        self.level = 0.0
        self.register_variable(Real("inflow", causality=Fmi2Causality.input))
        self.register_variable(Real("level", causality=Fmi2Causality.output))

    def do_step(self, current_time: float, step_size: float) -> bool:
        self.level += (self.inflow - 0.1 * self.level) * step_size
        return True
