"""What a step costs with a database's tables, against the same alloy with their tangents at the liquidus."""

from typing import Any

from bench.common import sim as common
from bench.common.sim import Settings, Sim
from bench.common.timing import Figure, best_of, duration

CONFIG = "alloy_dendrite.toml"
SPACING, ENERGY, DIFFUSIVITY = 5e-9, 0.1, 2e-9
#: The solid's susceptibility over the melt's.
STIFFNESS = 0.42


def tangent_alloy(report: dict[str, Any]) -> Settings:
    """Both susceptibilities grow as the melt's concentration does along the liquidus."""
    nominal, slope = report["mole_fractions"][0], report["liquidus_slope"][0]
    solid = nominal * report["partition"][0]
    chi = report["capillary_length"] * (nominal - solid) ** 2 / ENERGY

    def phase(name: str, diffusivity: float, composition: float, share: float) -> dict[str, Any]:
        return {
            "name": name,
            "diffusivity": diffusivity,
            "composition": [composition],
            "susceptibility": [[share * chi]],
            "susceptibility_slope": [[share * chi / (slope * nominal)]],
        }

    fcc = phase("fcc", 0, solid, STIFFNESS) | {"free_energy_slope": ENERGY / report["gibbs_thomson"]}
    return {"components": ["Zn"], "phases": [fcc, phase("liquid", DIFFUSIVITY, nominal, 1)]}


def settings(cells: tuple[int, ...], alloy: Settings, liquidus: float) -> Settings:
    """A large crystal in a moving gradient that spans 1 K."""
    gradient = 1 / (cells[-1] * SPACING)
    temperature = {"reference": liquidus, "at_origin": liquidus - 5, "gradient": gradient, "velocity": 0.01}
    crystal = {"shape": "sphere", "phase": "fcc", "center": [0] * len(cells), "radius": min(cells) * SPACING / 2}
    return {
        "grid.cells": cells,
        "boundary": dict.fromkeys("xyz"[: len(cells)], "no_flux"),
        "time": {"dt": 1e-9, "steps": 100},
        "initial.shapes": [crystal],
        "phasefield": {
            "melt": "liquid",
            "epsilon": 4 * SPACING,
            "temperature": temperature,
            "interfaces": [{"between": ["fcc", "liquid"], "energy": ENERGY, "anisotropy": 0.02}],
            **alloy,
        },
    }


def compare(sim: Sim, cells: tuple[int, ...], report: dict[str, Any]) -> None:
    real = {
        "alloy": {"database": "al-zn", "solvent": "Al", "mole_fractions": {"Zn": 0.1229}, "molar_volume": 1e-5},
        "phases": [
            {"name": "fcc", "calphad": "FCC_A1", "diffusivity": 0},
            {"name": "liquid", "calphad": "LIQUID", "diffusivity": DIFFUSIVITY},
        ],
    }
    tables, lines = (settings(cells, alloy, report["liquidus"]) for alloy in (real, tangent_alloy(report)))
    best = best_of(
        3, {"tables": lambda: sim.step_seconds(CONFIG, tables), "lines": lambda: sim.step_seconds(CONFIG, lines)}
    )
    case, ratio = f"Al-Zn with tables, {common.extent_text(cells)}", f"{best['tables'] / best['lines']:.2f}x the time"
    Figure(case, "linear coefficients", duration(best["tables"]), duration(best["lines"]), ratio).record()


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="cpu")
    arguments = parser.parse_args()
    report = common.measure(arguments.sim.command("alloy", CONFIG, {})).report
    for cells in [(512, 512), (128, 128, 128)] if arguments.backend == "cpu" else [(4096, 4096), (384, 384, 384)]:
        compare(arguments.sim.using(f"--backend={arguments.backend}"), cells, report)


if __name__ == "__main__":
    main()
