"""The eutectic and the dendrite of real alloys at full length, against sharp-interface theory.

docs/alloys-method.md has the theories. The shorter comparisons are tests.
"""

from bench.common import sim as common
from bench.common.fields import output_of
from bench.common.sim import Settings, Sim

#: Jackson and Hunt's undercooling of the Pb-Sn eutectic is K1 V λ + K2 / λ.
K1, K2, PULLING_SPEED = 8.830e9, 3.817e-7, 1e-3
#: The tip speed of the steady needle, from its boundary integral.
NEEDLE_SPEED = 11.0e-3


def last_values(sim: Sim, config: str, settings: Settings) -> dict[str, float]:
    with output_of(sim, config, settings) as run:
        return {name: float(values[-1]) for name, values in run["diagnostics"].items()}


def eutectic_ratio(sim: Sim, period: float) -> float:
    """The shipped config, with all its lengths scaled to another period."""
    spacing = period / 64
    lead, height = [3.5e-8 / 3.25e-9 * spacing, 30 * spacing]
    settings = {
        "grid.spacing": spacing,
        "phasefield.epsilon": 4 * spacing,
        "phasefield.temperature.at_origin": 451.05 - 2.2e8 * height,
        "phasefield.window.trigger_height": 35.1 * spacing,
        "initial.shapes": [
            {"shape": "box", "phase": "lead", "lower": [0, 0], "upper": [lead, height]},
            {"shape": "box", "phase": "tin", "lower": [lead, 0], "upper": [period / 2, height]},
        ],
    }
    undercooling = last_values(sim, "alloy_eutectic.toml", settings)["front_undercooling"]
    return undercooling / (K1 * PULLING_SPEED * period + K2 / period)


def dendrite_ratio(sim: Sim) -> float:
    return last_values(sim, "alloy_dendrite.toml", {"output.every_time": 2.2e-5})["tip_velocity"] / NEEDLE_SPEED


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    sim = arguments.sim.using(f"--backend={arguments.backend}")

    def misses(what: str, ratio: float, tolerance: float) -> bool:
        is_outside = abs(ratio - 1) > tolerance
        print(f"{what}: {ratio:.3f} of theory: {'OUTSIDE' if is_outside else 'ok'}", flush=True)
        return is_outside

    count = int(misses("tip speed of the dendrite", dendrite_ratio(sim), 0.07))
    for period in (146e-9, 208e-9, 291e-9):
        count += misses(f"undercooling of the eutectic at {period * 1e9:.0f} nm", eutectic_ratio(sim, period), 0.08)
    if count:
        raise SystemExit(f"{count} values lie outside their bands")


if __name__ == "__main__":
    main()
