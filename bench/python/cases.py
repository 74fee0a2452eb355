"""What a new parameter value costs in Python beside its time loop, and the memory of a thousand cases."""

import itertools
import tempfile
from pathlib import Path

import sim
from bench.common import sim as common
from bench.common.timing import Figure, duration, median_seconds

CONFIG = dict(
    model="equations",
    grid=dict(cells=[64, 64], spacing=1),
    boundary=dict(x="periodic", y="no_flux"),
    parameters=dict(D=1.0),
    time=dict(dt=0.1, steps=1),
    equations=dict(u="D * laplace(u)"),
    initial=dict(u="sin(pi*x/32)"),
)


def resident_megabytes() -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmRSS"))
    return int(line.split()[1]) * 1024 / 1e6


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--cases", type=common.count, default=1000)
    options = parser.parse_args()

    case, values = sim.Case(CONFIG, backend=options.backend), (1 + n / 1e6 for n in itertools.count())

    def in_python() -> None:
        case.reset(D=next(values))
        case.advance()
        case["u"]

    with tempfile.TemporaryDirectory() as folder:
        case.to_toml(path := Path(folder) / "case.toml")
        command = options.sim.using(f"--backend={options.backend}")
        process = median_seconds(lambda: command.run(path, {"parameters.D": next(values)}, Path(folder) / "out"), 9)
    ours = median_seconds(in_python, 9, 20)
    what = f"a new value, one step and the field, 64x64, {options.backend}"
    Figure(what, "sim run", duration(ours), duration(process), f"{process / ours:.0f}x as fast").record()

    sizes = []
    for count in (10, options.cases - 10):
        for _ in range(count):
            sim.Case(CONFIG, set={"parameters.D": next(values)}, backend=options.backend).advance()
        sizes.append(resident_megabytes())
    early, late = (f"{size:.1f} MB" for size in sizes)
    what = f"memory after {options.cases} cases, {options.backend}"
    Figure(what, "after 10", late, early, f"{sizes[1] / sizes[0]:.2f}x as much").record()


if __name__ == "__main__":
    main()
