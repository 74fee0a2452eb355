"""The parameters of the phase-field model, read from a shipped config."""

import itertools
import tomllib
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.common.fields import Array
from bench.common.sim import CONFIGS

SETS = ("42", "31")


@dataclass
class Pair:
    """The interface between the phases `a` < `b`."""

    a: int
    b: int
    energy: float
    tau: float
    anisotropy: float
    #: Its columns are the crystal's axes.
    rotation: Array


@dataclass
class Linear:
    """A property of each phase that is linear in the temperature."""

    value: Array
    slope: Array


class Alloy:
    """Set 42 or 31. The melt is the last phase."""

    def __init__(self, name: str) -> None:
        self.name, self.config = name, f"phasefield_{name}_benchmark.toml"
        config = tomllib.loads((CONFIGS / self.config).read_text())
        keys = config["phasefield"]
        phases = sorted(keys["phases"], key=lambda phase: phase["name"] == keys["melt"])

        self.dx: float = config["grid"]["spacing"]
        self.dt: float = config["time"]["dt"]
        self.epsilon: float = keys["epsilon"]
        self.triple_penalty: float = keys["triple_penalty"]
        self.gradient: float = keys["temperature"]["gradient"]
        self.velocity: float = keys["temperature"]["velocity"]
        self.temperature_at_origin: float = keys["temperature"]["at_origin"]
        self.has_window = "window" in keys
        self.phases: list[str] = [phase["name"] for phase in phases]
        self.components: list[str] = keys["components"]
        self.melt = len(phases) - 1
        self.mu_far: list[float] = keys.get("mu_far", [0.0] * len(self.components))
        self.diffusivity: list[float] = [phase["diffusivity"] for phase in phases]
        self.composition = linear(phases, "composition")
        self.susceptibility = linear(phases, "susceptibility")
        self.free_energy = linear(phases, "free_energy")
        self.pairs = [pair(keys, phases, a, b) for a, b in itertools.combinations(range(len(phases)), 2)]

    def datasets(self) -> list[str]:
        """The state, as the output names it."""
        return [f"phi_{phase}" for phase in self.phases] + [f"mu_{component}" for component in self.components]


def linear(phases: list[dict[str, Any]], key: str) -> Linear:
    value = np.array([phase.get(key, 0.0) for phase in phases])
    return Linear(value, np.array([phase.get(f"{key}_slope", 0 * value[0]) for phase in phases]))


def pair(keys: dict[str, Any], phases: list[dict[str, Any]], a: int, b: int) -> Pair:
    names = {phases[a]["name"], phases[b]["name"]}
    interface = next(entry for entry in keys["interfaces"] if set(entry["between"]) == names)
    degrees = phases[a].get("orientation", [0, 0, 0]) if keys["melt"] in names else [0, 0, 0]
    return Pair(a, b, interface["energy"], interface["tau"], interface.get("anisotropy", 0.0), rotation(degrees))


def rotation(degrees: list[float]) -> Array:
    """About x, then y, then z."""
    result = np.eye(3)
    for axis, angle in enumerate(np.radians(degrees)):
        turn, plane = np.eye(3), [(axis + 1) % 3, (axis + 2) % 3]
        turn[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        result = turn @ result
    return result
