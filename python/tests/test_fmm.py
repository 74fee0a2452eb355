"""`sim.fmm`, against the direct sum and the command."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import assert_same_bits, command

import sim


def direct_sum(sources, charges, targets):
    offsets = targets[:, None] - sources
    squares = (offsets**2).sum(axis=2)
    is_apart = squares > 0
    squares, weights = np.where(is_apart, squares, 1), is_apart * charges / (4 * np.pi)
    kernel, slope = (squares**-0.5, -(squares**-1.5)) if sources.shape[1] == 3 else (-np.log(squares), -2 / squares)
    return (weights * kernel).sum(axis=1), np.einsum("ts,tsd->td", weights * slope, offsets)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-6, 1e-9, 1e-12])
def test_potential_and_gradient_meet_the_tolerance(dimensions, tolerance):
    random = np.random.default_rng(dimensions)
    sources, charges = random.normal(size=(3000, dimensions)), random.uniform(-1, 1, 3000)
    targets = random.uniform(-2, 2, (200, dimensions))
    found = sim.fmm.laplace(sources, charges, targets, tolerance=tolerance, gradient=True, max_particles_in_box=200)
    for values, expected in zip(found, direct_sum(sources, charges, targets), strict=True):
        assert values.shape == expected.shape
        assert np.linalg.norm(values - expected) <= tolerance * np.linalg.norm(expected)


def test_the_functions_and_a_run_give_what_the_command_gives():
    sources, charges = np.split(np.random.default_rng(0).normal(size=(800, 4)), [3], axis=1)
    np.save("sources.npy", sources)
    np.save("charges.npy", charges := charges[:, 0])
    Path("cloud.toml").write_text(
        'model = "fmm"\nparticles = { sources = "sources.npy", charges = "charges.npy" }\n'
        "fmm = { max_particles_in_box = 30, order = 4, gradient = true }"
    )
    report, options = (
        json.loads(command("run", "cloud.toml", "--json").stdout),
        {"max_particles_in_box": 30, "order": 4},
    )

    costs = sim.fmm.cost(sources, **options)
    assert (costs["cost"], costs["boxes"]) == (report["cost"], report["boxes"])
    potential, gradient = sim.fmm.laplace(sources, charges, gradient=True, **options)
    results = sim.run(
        {"model": "fmm", "particles": {"sources": sources, "charges": charges}, "fmm": {**options, "gradient": True}}
    )
    with h5py.File("out/cloud/run.h5") as expected:
        for name, found in [("potential", potential), ("gradient", gradient)]:
            assert_same_bits(found, expected[name][()])
            assert_same_bits(results[name], found)
        assert_same_bits(costs["arrays"]["boxes/nsources"], expected["boxes/nsources"][()])
    assert (results.sizes["target"], results.sizes["box"]) == (800, report["boxes"])
