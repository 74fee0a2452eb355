"""The phase field on the CPU: our whole step against the best of pystencils' vectorised kernels, timed alone.

The default run compares the time loop of all of configs/phasefield_42.toml with the peer's kernels for as many
cells and steps. They have no branches, so their time does not depend on the state.
"""

import math
import os
import tomllib

import numpy as np
from pystencils.backends.simd_instruction_sets import get_supported_instruction_sets

from bench.common.sim import CONFIGS, CORES, Sim, count, extent
from bench.common.timing import best_of, median_seconds, record_speed
from bench.phasefield import contest, kernels, states
from bench.phasefield.alloy import Alloy
from bench.phasefield.storage import Storage

DEFAULT_RUN = "phasefield_42.toml"
SAMPLES = 7
CELLS_IN_A_SAMPLE = 2_000_000


class CpuPeer(contest.Peer):
    def __init__(self, alloy: Alloy, cells: tuple[int, ...]) -> None:
        super().__init__(kernels.PEER, Storage(np, alloy, cells))
        # They are listed from the narrowest to the widest, but avx512vl has half the width of avx512.
        widest = [name for name in get_supported_instruction_sets() if name != "avx512vl"][-1]
        vectors = {
            "instruction_set": widest,
            "assume_aligned": True,
            "assume_inner_stride_one": True,
            "assume_sufficient_line_padding": True,
            "nontemporal": False,
        }
        self.kernels = {
            name: kernels.generate(alloy, cells, name, cpu_openmp=True, cpu_vectorize_info=vectors).compile()
            for name in contest.KERNELS
        }
        # pystencils indexes x first.
        self.arrays = {name: array.T for name, array in self.storage.arrays.items()}

    def launch(self, kernel: str) -> None:
        self.kernels[kernel](temperature_at_origin=self.storage.temperature_at_origin, **self.arrays)

    def kernel_seconds(self, kernel: str) -> float:
        calls = max(1, CELLS_IN_A_SAMPLE // math.prod(self.storage.cells))
        return median_seconds(lambda: self.launch(kernel), SAMPLES, calls)


def compare_default_run(sim: Sim, label: str, rounds: int) -> None:
    config = tomllib.loads((CONFIGS / DEFAULT_RUN).read_text())
    alloy, cells = Alloy("42"), tuple(config["grid"]["cells"])
    peer, state = CpuPeer(alloy, cells), states.mushy(alloy).middle(cells[2])
    peer.storage.load(state)
    print("phase field 42, default run", flush=True)
    contest.check(sim, [peer], state)
    contenders = {
        "peer": lambda: peer.step_seconds() * config["time"]["steps"],
        "ours": lambda: sim.loop_seconds(DEFAULT_RUN, {}),
    }
    seconds = best_of(rounds, contenders)
    record_speed(f"phase field 42, default run, {label}", peer.name, seconds["ours"], seconds["peer"])


def main() -> None:
    parser = contest.parser(__doc__, rounds=3, default_states=["dendrite", "grown"])
    parser.add_argument("--cells", type=extent, nargs="*", default=[(48, 48, 48), (256, 256, 64)])
    parser.add_argument("--threads", type=count, default=CORES)
    parser.add_argument("--no-default-run", action="store_true")
    options = parser.parse_args()

    # OpenMP reads this when the first kernel loads.
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    sim = options.sim.using("--backend=cpu", f"--threads={options.threads}", *["--tune"] * options.tune)
    label = f"cpu x{options.threads}"
    if not options.no_default_run:
        compare_default_run(sim, label, options.rounds)
    for alloy in map(Alloy, options.sets):
        for cells in options.cells:
            peer = CpuPeer(alloy, cells)
            for name in states.of_set(alloy, options.states):
                contest.compare({label: sim}, [peer], contest.chosen_state(name, alloy, cells, options), options.rounds)


if __name__ == "__main__":
    main()
