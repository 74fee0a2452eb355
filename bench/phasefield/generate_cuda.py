"""Writes pystencils' CUDA kernels into a folder. This needs no GPU, and running them needs no pystencils."""

import argparse
import json
from pathlib import Path

import pystencils

from bench.common.sim import extent
from bench.phasefield import kernels
from bench.phasefield.alloy import SETS, Alloy
from bench.phasefield.contest import KERNELS
from bench.phasefield.states import FOLDER

PRELUDE = """\
#define RESTRICT __restrict__
#define FUNC_PREFIX extern "C" __global__
#define int64_t long long
"""
#: The kernels read their block's shape when they run. This one only bounds its threads.
LARGEST_BLOCK = (32, 4, 2)


def write(alloy: Alloy, cells: tuple[int, ...], folder: Path) -> None:
    options = {"target": pystencils.Target.GPU, "gpu_indexing_params": {"block_size": LARGEST_BLOCK}}
    trees = {name: kernels.generate(alloy, cells, name, **options) for name in KERNELS}
    arguments = {
        name: [parameter.symbol.name.removeprefix("_data_") for parameter in tree.get_parameters()]
        for name, tree in trees.items()
    }
    source = "\n".join([PRELUDE, *map(pystencils.get_code_str, trees.values())])
    (folder / f"kernels_{alloy.name}.cu").write_text(source)
    description = {"peer": kernels.PEER, "cells": cells, "arguments": arguments}
    (folder / f"kernels_{alloy.name}.json").write_text(json.dumps(description))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument("--cells", type=extent, default=(512, 512, 128))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in SETS:
        write(Alloy(name), options.cells, options.out)
    print(f"the kernels are in {options.out}")


if __name__ == "__main__":
    main()
