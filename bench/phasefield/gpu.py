"""The phase field on a GPU: our whole step against the best of pystencils' kernels and block shapes, timed alone.

It runs the kernels that bench.phasefield.generate_cuda wrote, on the grid that they were made for. pystencils prints a
square root as `pow(x, 0.5)`, which CUDA does not simplify, so the kernels are also timed with `sqrt` put in its place.
"""

import functools
import json
import re
from pathlib import Path

import cupy
import numpy as np

from bench.common import gpu
from bench.common.sim import extent_text
from bench.phasefield import contest, states
from bench.phasefield.alloy import Alloy
from bench.phasefield.storage import Storage

BLOCKS = [(32, 4, 2), (32, 2, 2), (32, 2, 4), (32, 8, 1), (64, 2, 2), (128, 1, 1), (16, 4, 4)]
CALLS = 5


class GpuPeer(contest.Peer):
    def __init__(self, name: str, storage: Storage, source: str, arguments: dict[str, list[str]]) -> None:
        super().__init__(name, storage)
        module = cupy.RawModule(code=source)
        self.kernels = {kernel: module.get_function(kernel) for kernel in contest.KERNELS}
        self.arguments = arguments

    def launch(self, kernel: str, block: tuple[int, int, int] = BLOCKS[0]) -> None:
        threads = [count + kernel.endswith("partial1") for count in self.storage.cells]
        grid = tuple(-(-count // size) for count, size in zip(threads, block, strict=True))
        values = {**self.storage.arrays, "temperature_at_origin": np.float64(self.storage.temperature_at_origin)}
        self.kernels[kernel](grid, block, tuple(values[name] for name in self.arguments[kernel]))

    def kernel_seconds(self, kernel: str) -> float:
        return min(gpu.mean_seconds(functools.partial(self.launch, kernel, block), CALLS) for block in BLOCKS)


def load_peers(alloy: Alloy, folder: Path) -> list[GpuPeer]:
    path = folder / f"kernels_{alloy.name}.cu"
    if not path.exists():
        raise SystemExit(f"{path} is missing: run python3 -m bench.phasefield.generate_cuda")
    source, about = path.read_text(), json.loads(path.with_suffix(".json").read_text())
    storage = Storage(cupy, alloy, tuple(about["cells"]))
    sources = {about["peer"]: source, f"{about['peer']} with sqrt": re.sub(r"pow\((\w+), 0\.5\)", r"sqrt(\1)", source)}
    return [GpuPeer(name, storage, text, about["arguments"]) for name, text in sources.items()]


def main() -> None:
    parser = contest.parser(__doc__, rounds=2, default_states=["dendrite", "grown", "mushy"])
    parser.add_argument("--kernels", type=Path, default=states.FOLDER, help="the folder with kernels_SET.cu")
    gpu.add_backends_option(parser)
    options = parser.parse_args()
    contenders = gpu.contenders(options)
    for alloy in map(Alloy, options.sets):
        peers = load_peers(alloy, options.kernels)
        cells = peers[0].storage.cells
        for name in states.of_set(alloy, options.states):
            state = contest.chosen_state(name, alloy, cells, options)
            seconds = contest.compare(contenders, peers, state, options.rounds)
            case = f"phase field {alloy.name}, {extent_text(cells)}, {name}"
            gpu.record_opencl_against_cuda(case, seconds)
        del peers
        gpu.release_memory()


if __name__ == "__main__":
    main()
