"""Times boxtree's warm tree, traversal and cost model on the standard case, and saves the points that it drew."""

import argparse
import json
import time

import h5py
import numpy as np
import pyopencl as cl
import pyopencl.array
from boxtree import TreeBuilder
from boxtree.cost import FMMCostModel
from boxtree.traversal import FMMTraversalBuilder

ORDER = 10
WARM_ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="sources, and as many targets")
    parser.add_argument("points", help="the HDF5 file to write")
    options = parser.parse_args()

    # boxtree prints NumPy scalars into its kernels, where NumPy 2 would add their type's name.
    np.set_printoptions(legacy="1.25")
    random = np.random.default_rng(15)
    sources, targets = random.normal(size=(2, 3, options.count))
    radii = random.uniform(0, 0.05, options.count)
    with h5py.File(options.points, "w") as file:
        file.update(sources=sources.T, targets=targets.T, target_radii=radii)

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    on_device = np.empty((2, 3), object)
    for kind, axis in np.ndindex(2, 3):
        on_device[kind, axis] = pyopencl.array.to_device(queue, (sources, targets)[kind][axis])
    device_radii = pyopencl.array.to_device(queue, radii)
    build, traverse, model = TreeBuilder(context), FMMTraversalBuilder(context, well_sep_is_n_away=2), FMMCostModel()

    seconds = []
    for _ in range(1 + WARM_ROUNDS):
        start = time.perf_counter()
        tree, _ = build(
            queue,
            on_device[0],
            targets=on_device[1],
            target_radii=device_radii,
            stick_out_factor=0.15,
            max_particles_in_box=30,
        )
        lists, _ = traverse(queue, tree)
        costs = model.cost_per_stage(queue, lists, np.full(tree.nlevels, ORDER), model.get_unit_calibration_params())
        queue.finish()
        seconds.append(time.perf_counter() - start)
        boxes = int(tree.nboxes)
        del tree, lists

    stages = {name: float(cost) for name, cost in costs.items()}
    print(json.dumps({"seconds": min(seconds[1:]), "boxes": boxes, "stages": stages, "device": queue.device.name}))


if __name__ == "__main__":
    main()
