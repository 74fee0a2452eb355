"""The FMM problems that the scripts beside this one run."""

from pathlib import Path

from bench.common.sim import Process, Settings, Sim

STANDARD_CASE = "fmm_cost.toml"


def standard_case(sim: Sim, out: Path, count: int) -> Process:
    """The shipped cost scenario with `count` sources and as many targets."""
    return sim.run(STANDARD_CASE, {"particles.sources.count": count, "particles.targets.count": count}, out)


def write_problem(folder: Path, dimensions: int, distribution: str, count: int) -> Path:
    """A config for the potential of random charges, at order 10 and with the automatic leaf size."""
    config = folder / "problem.toml"
    config.write_text(f"""
        model = "fmm"
        particles.dimensions = {dimensions}
        particles.sources = {{ distribution = "{distribution}", count = {count} }}
        particles.charges = {{ distribution = "uniform", lower = -1, upper = 1 }}
        fmm = {{ max_particles_in_box = "auto", order = 10 }}
    """)
    return config


def report_on_one_thread(sim: Sim, config: Path, settings: Settings) -> Settings:
    return sim.using("--threads=1").run(config, settings, config.parent / "out").report


def calibrate(sim: Sim, config: Path, fit: str = "refined") -> Settings:
    """Calibrates on one thread, on other points than the config's own. Returns the setting that names the result."""
    out = config.parent / fit
    settings = {"calibrate": {"fit": fit, "clock": "cpu", "repeats": 3}, "fmm.max_particles_in_box": 200, "seed": 99}
    sim.using("--threads=1").run(config, settings, out)
    return {"fmm.calibration": out / "calibration.toml"}
