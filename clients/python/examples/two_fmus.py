"""Couples two FMI 2 co-simulation FMUs through FMPy. They are built from fmus/ with PythonFMU."""

import tempfile
from pathlib import Path

import fmpy  # type: ignore[import-untyped]
from pythonfmu import FmuBuilder  # type: ignore[import-untyped]

import tagline

STEP_SECONDS = 0.5


def fmu_federate(options: tagline.Options) -> dict[str, float]:
    """Runs the FMU that the parameter `fmu` names, with its real inputs and outputs as ports.

    Returns its last outputs.
    """
    with tempfile.TemporaryDirectory() as folder:
        fmpy.extract(options.parameters["fmu"], folder)
        model = fmpy.read_model_description(folder)
        inputs, outputs = (
            {each.name: each.valueReference for each in model.modelVariables if each.causality == causality}
            for causality in ("input", "output")
        )
        fmu = fmpy.instantiate_fmu(folder, model, "CoSimulation")
        fmu.setupExperiment(startTime=0)
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()
        # A step uses the inputs from its beginning, so no output depends on an input of the same tag.
        independent: dict[str, list[str]] = {port: [] for port in outputs}
        with tagline.Federate(options, inputs=list(inputs), outputs=list(outputs), depends_on=independent) as federate:
            federate.every(f"{STEP_SECONDS} s")
            for event in federate:
                match event:
                    case tagline.Timer():
                        if event.time_ns > 0:
                            fmu.doStep(event.time.total_seconds() - STEP_SECONDS, STEP_SECONDS)
                        values = dict(zip(outputs, fmu.getReal(list(outputs.values())), strict=True))
                        for port, value in values.items():
                            federate.send(port, value)
                    case tagline.Input(port, value):
                        fmu.setReal([inputs[port]], [value])
        fmu.terminate()
        fmu.freeInstance()
    return values


def simulate() -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        sources = Path(__file__).with_name("fmus")
        fmus = {name: FmuBuilder.build_FMU(sources / f"{name}.py", dest=folder) for name in ("tank", "valve")}
        federates = [{"name": name, "parameters": {"fmu": str(fmu)}} for name, fmu in fmus.items()]
        connections = [("tank.level", "valve.level"), ("valve.inflow", "tank.inflow")]
        with tagline.Rti(federates, connections, stop_after="10 s", pacing="flat-out") as rti:
            return rti.run(dict.fromkeys(fmus, fmu_federate), processes=True)


if __name__ == "__main__":
    print(simulate())
