"""Both Taylor-Green vortices at Re = 1600 against published results."""

import numpy as np

from bench.common import sim as common
from bench.common.fields import output_of

TIMES = [2, 4, 6, 8, 10, 12, 14]
PUBLISHED = {
    # Spectral and incompressible, on 512^3 points: First International Workshop on High-Order CFD Methods (2012), C3.5.
    "flow_taylor_green.toml": {
        "mean_kinetic_energy": [0.12392, 0.12151, 0.11358, 0.09829, 0.07448, 0.05444],
        "solenoidal_dissipation": [0.708e-3, 2.066e-3, 5.531e-3, 10.373e-3, 11.272e-3, 8.361e-3],
    },
    # On 2048^3 points: Chapelier et al., Physics of Fluids (2024), as others have read them off its figures.
    "flow_taylor_green_supersonic.toml": {
        "mean_kinetic_energy": [0.1275, 0.1277, 0.1169, 0.1053, 0.0866, 0.0680, 0.0504],
        "solenoidal_dissipation": [0.73e-3, 1.63e-3, 3.76e-3, 7.61e-3, 9.56e-3, 10.49e-3, 7.35e-3],
    },
}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--cells", type=common.count, default=128, help="along an edge of an eighth of the box")
    options = parser.parse_args()
    for config, curves in PUBLISHED.items():
        with output_of(options.sim, config, {"define.cells": options.cells, "output.fields": ["density"]}) as output:
            series = output["diagnostics"]
            for name, published in curves.items():
                ours = np.interp(TIMES[: len(published)], series["time"], series[name])
                print(f"{config}, {name}: within {np.abs(ours - published).max():.2g}")
                for time, own, theirs in zip(TIMES, ours, published, strict=False):
                    print(f"  t = {time:2}: {own:.5f}, published {theirs:.5f}", flush=True)


if __name__ == "__main__":
    main()
