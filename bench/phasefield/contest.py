"""What the comparisons on a CPU and on a GPU share: the check, and the timing of both sides."""

import abc
import argparse
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.common import sim as common
from bench.common.fields import first_and_last, on_host, require_same
from bench.common.sim import Sim, extent_text
from bench.common.timing import best_of, duration, record_speed
from bench.phasefield import states
from bench.phasefield.alloy import SETS, Alloy
from bench.phasefield.states import State
from bench.phasefield.storage import Storage

UNKNOWNS = ("phi", "mu")
FORMS = {"full": ["full"], "split": ["partial1", "partial2"]}
KERNELS = [f"{unknown}_{part}" for unknown in UNKNOWNS for parts in FORMS.values() for part in parts]
#: `sim` takes the checked step on no more than this many cells along x and y, to keep its output small.
CHECKED_WIDTH = 96
#: Where a gradient vanishes, the anti-trapping current magnifies rounding errors.
TOLERANCE = 1e-11


class Peer(abc.ABC):
    """The six kernels, on arrays that several peers may share."""

    def __init__(self, name: str, storage: Storage) -> None:
        self.name, self.storage = name, storage

    @abc.abstractmethod
    def launch(self, kernel: str) -> None: ...

    @abc.abstractmethod
    def kernel_seconds(self, kernel: str) -> float: ...

    def step(self, form: str) -> None:
        """Leaves the state as it is, and its successor beside it."""
        for unknown in UNKNOWNS:
            result = self.storage.interior(f"{unknown}_next")
            result[...] = np.nan
            for part in FORMS[form]:
                self.launch(f"{unknown}_{part}")
            if not self.storage.library.isfinite(result).all():
                raise SystemExit(f"the peer's {form} step leaves cells of {unknown} without a finite value")
            self.storage.fill_ghosts("phi_next")

    def step_seconds(self) -> float:
        """The faster form of each half of the step: kernels alone, with no ghosts filled and no window moved."""
        seconds = {kernel: self.kernel_seconds(kernel) for kernel in KERNELS}
        print("  " + ", ".join(f"{kernel} {duration(time)}" for kernel, time in seconds.items()), flush=True)
        return sum(
            min(sum(seconds[f"{unknown}_{part}"] for part in parts) for parts in FORMS.values()) for unknown in UNKNOWNS
        )


def check(sim: Sim, peers: Sequence[Peer], state: State) -> None:
    """Stops unless one step of each peer, in either form, equals one step of `sim run`."""
    alloy, storage = state.alloy, peers[0].storage
    x, y, z = storage.cells
    cells = (min(x, CHECKED_WIDTH), min(y, CHECKED_WIDTH), z)
    with state.as_start(cells) as settings:
        _, ours = first_and_last(sim, alloy.config, {**settings, "time.steps": 1}, alloy.datasets())
    # A narrower grid wraps around elsewhere, which one step carries two cells in.
    margin = 0 if cells == storage.cells else 2
    shared = (..., slice(margin, cells[1] - margin), slice(margin, cells[0] - margin))
    for peer, form in itertools.product(peers, FORMS):
        peer.step(form)
        theirs = np.concatenate([on_host(storage.interior(f"{unknown}_next")[shared]) for unknown in UNKNOWNS])
        require_same(f"  a {form} step of {peer.name}", ours[shared], theirs, TOLERANCE)


def compare(contenders: dict[str, Sim], peers: Sequence[Peer], state: State, rounds: int) -> dict[str, float]:
    """Checks the peers against the first contender, then times all. Returns the seconds of their steps."""
    storage, config = peers[0].storage, state.alloy.config
    state = state.middle(storage.cells[2])
    case = f"phase field {state.alloy.name}, {extent_text(storage.cells)}, {state.name}"
    print(f"{case}: {state.interface_share():.0%} interface cells", flush=True)
    storage.load(state)
    check(next(iter(contenders.values())), peers, state)
    with state.as_start(storage.cells) as settings:
        ours = {name: functools.partial(sim.step_seconds, config, settings) for name, sim in contenders.items()}
        seconds = best_of(rounds, {**{peer.name: peer.step_seconds for peer in peers}, **ours})
    for peer, name in itertools.product(peers, contenders):
        record_speed(f"{case}, {name}", peer.name, seconds[name], seconds[peer.name])
    return seconds


def parser(description: str | None, rounds: int, default_states: list[str]) -> argparse.ArgumentParser:
    result = common.parser(description)
    result.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    result.add_argument("--states", nargs="*", choices=["dendrite", "grown", "mushy"], default=default_states)
    result.add_argument("--grown", type=Path, default=states.FOLDER, help="the folder with state_SET.npz")
    result.add_argument("--rounds", type=common.count, default=rounds)
    result.add_argument("--tune", action="store_true", help="let sim tune its kernels first")
    return result


def chosen_state(name: str, alloy: Alloy, cells: tuple[int, ...], options: argparse.Namespace) -> State:
    if name == "dendrite":
        return states.dendrite(options.sim, alloy, cells)
    return states.grown(options.sim, alloy, options.grown) if name == "grown" else states.mushy(alloy)
