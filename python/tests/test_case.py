"""Stepping, changing and restarting a `sim.Case`."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support import SHAPE, assert_same_bits, command, heat, last_frame

import sim


def test_a_mode_decays_at_the_rate_of_each_parameter_value(monkeypatch):
    monkeypatch.setenv("SIM_CACHE_DIR", str(Path("cache").absolute()))
    case = sim.Case(heat(initial={"u": "sin(pi*x/4)"}), backend="cpu")
    mode = np.broadcast_to(np.sin(np.pi * case.coordinates["x"] / 4), SHAPE)
    eigenvalue = -4 * np.sin(np.pi / 8) ** 2
    case.advance(steps=1)
    kernels = set(Path("cache").rglob("*.so"))
    for diffusivity in (0.3, np.float32(1.5), 0):
        case.reset(D=diffusivity)
        assert (case.step, case.time, case.parameters) == (0, 0, {"D": diffusivity})
        case.advance(steps=10)
        np.testing.assert_allclose(case["u"], mode * (1 + 0.125 * float(diffusivity) * eigenvalue) ** 10, atol=1e-14)
    assert kernels and set(Path("cache").rglob("*.so")) == kernels


def test_advancing_by_steps_to_a_time_and_to_the_end():
    case = sim.Case(heat(), backend="reference")
    for options, step, time in [({"steps": 3}, 3, 0.375), ({"until": 1}, 8, 1), ({"steps": 0}, 8, 1), ({}, 16, 2)]:
        assert not case.finished
        case.advance(**options)
        assert (case.step, case.time) == (step, time)
    case.advance(2.1)
    assert case.finished and case.time == 2.1


def test_fields_are_copies_and_expressions_see_what_is_assigned():
    case = sim.Case(heat(), backend="reference")
    case["u"][:] = 99
    assert case["u"].max() < 6 and list(case) == ["u"] and "u" in case and case.shape == SHAPE
    y = case.coordinates["y"][:, None]
    case["u"] = np.broadcast_to(y**2, SHAPE)
    np.testing.assert_array_equal(case.evaluate("laplace(u)")[1:-1], 2)
    assert case.evaluate("mean(u)") == pytest.approx(np.mean(y**2), rel=1e-15)
    case["u"] = 3
    case.advance(steps=2)
    np.testing.assert_array_equal(case["u"], 3)


def test_to_toml_writes_a_config_that_runs_to_the_same_bits():
    image = np.random.default_rng(0).uniform(0.5, 1, SHAPE)
    config = heat(
        time={"tolerance": 1e-4, "end": 1},
        equations={"u": "div(D * harmonic(k) * grad(u))", "k": 0},
        initial={"u": "uniform()", "k": image},
    )
    with sim.Case(config, set={"seed": 5}, backend="reference") as case:
        case.advance(until=0.5)
        case["u"] = case["u"].clip(0, 0.5)
        with pytest.warns(sim.SimWarning, match="without the fields assigned"):
            case.to_toml("edited.toml")
        case.reset(D=0.1 + 0.2)
        Path("study").mkdir()
        case.to_toml('study/"fit" ü.toml')
        case.advance()
        expected = case["u"]
    Path("study").rename("moved")
    command("run", 'moved/"fit" ü.toml', "--out=out", "--backend=reference")
    assert_same_bits(last_frame("out", "u"), expected)
    with pytest.raises(sim.ConfigError, match="closed"):
        case.advance()


BLOWING_UP = heat(equations={"v": 0, "u": "D * u^2"}, initial={"v": 0, "u": "if(x > 6 and y > 2, 1e100, 0)"})
UNSTABLE = pytest.mark.filterwarnings("ignore:time.dt = 0.125 is above")


@UNSTABLE
@pytest.mark.parametrize("start", [sim.run, lambda config, **options: sim.Case(config, **options).advance()])
def test_a_failure_has_its_field_cell_and_step(start):
    with pytest.raises(sim.RunError, match="`u` is not finite") as caught:
        start(BLOWING_UP, backend="reference")
    # As a process of `multiprocessing` would send it.
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.field, error.cell, error.step, error.time) == ("u", (6, 2), 1, 0.125)


@UNSTABLE
def test_a_case_that_has_failed_can_be_reset():
    case = sim.Case(BLOWING_UP, backend="reference")
    with pytest.raises(sim.RunError):
        case.advance()
    case.reset(D=0)
    case.advance()
    assert case["u"].max() == 1e100


def test_a_step_that_no_shortening_saves_is_a_failure_with_its_place():
    config = heat(
        time={"cfl": 0.5, "max_dt": 0.1, "end": 9}, equations={"u": "D * laplace(u) + sqrt(1 - t + (7.5 - x))"}
    )
    with pytest.raises(sim.RunError) as caught:
        sim.run(config, backend="reference")
    assert caught.value.step > 9 and caught.value.time == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("start", [sim.run, sim.Case])
def test_a_solve_that_does_not_converge_is_a_failure_with_its_place(start):
    config = {
        "model": "equations",
        "grid": {"cells": [24, 17], "spacing": 1},
        "boundary": {"x": {"kind": "value", "value": 0}, "y": "no_flux"},
        "steady": {"p": "laplace(p) + x * y"},
        "solver": {"max_cycles": 1, "tolerance": 1e-12},
    }
    with pytest.raises(sim.RunError, match="has not converged") as caught:
        start(config, backend="reference")
    error = caught.value
    assert (error.field, error.step) == ("p", 0) and f"in cell {list(error.cell)}" in str(error)
