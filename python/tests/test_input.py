"""Arrays as users have them are taken, and bad input is refused by name."""

import copy
import random
import re
import tomllib
from decimal import Decimal
from fractions import Fraction

import h5py
import numpy as np
import pytest
import xarray
from support import CONFIGS, SHAPE, heat

import sim
from sim import _toml

VALUES = np.arange(40).reshape(SHAPE)


def forms(values):
    """The same numbers in every type, order and stride."""
    floats = values.astype(float)
    for dtype in [*"bBhHiIlLefdgFDG", ">f8", ">i2", object]:
        yield values.astype(dtype)
    yield np.asfortranarray(floats)
    yield np.flip(np.flip(floats).copy())
    yield np.repeat(floats, 3, axis=-1)[..., ::3]
    yield np.frombuffer(b"\0" + floats.tobytes(), offset=1).reshape(values.shape)
    yield np.rec.fromarrays([values.astype("u1"), floats], names="flag,value")["value"]
    yield np.ma.masked_array(values)
    yield np.vectorize(Fraction, otypes=[object])(values)
    with h5py.File("array.h5", "w") as file:
        yield file.create_dataset("values", data=values)


@pytest.fixture(scope="module")
def case():
    return sim.Case(heat(), backend="reference")


def test_a_field_may_have_any_type_order_and_stride(case):
    def take(values, expected):
        case["u"] = -1
        case["u"] = values
        np.testing.assert_array_equal(case["u"], expected)
        np.testing.assert_array_equal(sim.Case(heat(initial={"u": values}), backend="reference")["u"], expected)

    for values in forms(VALUES):
        take(values, VALUES)
    take(VALUES > 7, VALUES > 7)
    take(xarray.DataArray(VALUES.T, dims=["x", "y"]), VALUES)
    case["u"] = VALUES.tolist()
    np.testing.assert_array_equal(case["u"], VALUES)


def test_particles_may_have_any_type_order_and_stride():
    points, charges = np.random.default_rng(3).integers(0, 100, (30, 3)), np.arange(30)
    expected = sim.fmm.laplace(points.tolist(), charges.tolist(), order=2)
    for form in forms(points):
        np.testing.assert_array_equal(sim.fmm.laplace(form, charges, form, order=2), expected)
    for form in forms(charges):
        np.testing.assert_array_equal(sim.fmm.laplace(points, form, order=2), expected)


def spoilt(value):
    values = VALUES.astype(np.result_type(float, value))
    values[3, 6] = value
    return values


BAD_FIELDS = [
    (VALUES.T, r"\[8, 5\]|\(8, 5\)"),
    (VALUES[0], r"\[8\]|\(8,\)"),
    (np.ones((3, *SHAPE)), r"\(3, 5, 8\)"),
    (np.ones((0, 8)), r"\[0, 8\]|\(0, 8\)"),
    (spoilt(np.nan), r"NaN .*cell \[6, 3\]"),
    (spoilt(-np.inf), r"-inf .*cell \[6, 3\]"),
    (spoilt(np.longdouble("1e400")), r"inf .*cell \[6, 3\]"),
    (np.ma.masked_equal(VALUES, 30), r"NaN .*cell \[6, 3\]"),
    (spoilt(1j), "must be real"),
    (VALUES.astype(str), "must hold numbers"),
    (VALUES.astype("timedelta64[s]"), "must hold numbers"),
    (np.full(SHAPE, None), "must hold numbers"),
]


@pytest.mark.parametrize(("values", "cause"), BAD_FIELDS)
def test_a_bad_field_is_refused_by_name_and_changes_nothing(case, values, cause):
    before = case["u"]
    with pytest.raises(sim.ConfigError, match=cause) as caught:
        case["u"] = values
    assert "`u`" in str(caught.value)
    np.testing.assert_array_equal(case["u"], before)
    for start in (sim.Case, sim.check, sim.run):
        with pytest.raises(sim.ConfigError, match=cause) as caught:
            start(heat(initial={"u": values}), backend="reference")
        assert "initial.u" in str(caught.value)


def test_a_value_may_stand_in_for_masked_ones():
    config = heat(initial={"u": {"file": np.ma.masked_equal(VALUES, 30), "missing": -1}})
    np.testing.assert_array_equal(sim.Case(config, backend="reference")["u"], np.where(VALUES == 30, -1, VALUES))


LOOP = {}
LOOP["again"] = LOOP

MISTAKES = {
    "unknown key `time.stpes`": lambda _: sim.Case(heat(), set={"time.stpes": 3}),
    "unknown key `gird`": lambda _: sim.Case(heat(gird={})),
    "define.unused": lambda _: sim.Case(heat(), set={"define.unused": 3}),
    "none.toml": lambda _: sim.run("none.toml"),
    "a path or a dict": lambda _: sim.run(7),
    "`seed` must be a number": lambda _: sim.Case(heat(seed=None)),
    "a key must be a text": lambda _: sim.Case(heat(define={1: 2})),
    "nested more than": lambda _: sim.Case(heat(define=LOOP)),
    "`equations.u` cannot be an array": lambda _: sim.Case(heat(equations={"u": np.ones((400, 400))})),
    "of memory": lambda _: sim.Case(
        heat(), set={"grid.cells": [10**6, 10**6], "grid.upper": [10**6, 10**6]}, backend="reference"
    ),
    "no backend `cdua`": lambda _: sim.Case(heat(), backend="cdua"),
    "no device 5": lambda _: sim.Case(heat(), backend="reference", device=5),
    "`threads`": lambda _: sim.Case(heat(), threads=0),
    "`resume` needs `out`": lambda _: sim.run(heat(), resume=True),
    "takes no steps": lambda _: sim.Case(CONFIGS / "fmm_cost.toml", backend="reference"),
    "no field `w`": lambda case: case["w"],
    "`w`": lambda case: case.evaluate("w + 1"),
    "`E`": lambda case: case.reset(E=1),
    "`D` must be one finite number": lambda case: case.reset(D=np.nan),
    "`until`": lambda case: case.advance(until=np.inf),
    "-1": lambda case: case.advance(until=-1),
    "`steps`": lambda case: case.advance(steps=2.5),
    "exclude each other": lambda case: case.advance(until=1, steps=1),
    "`u` is not an array": lambda case: case.__setitem__("u", [[1, 2], [3]]),
    "sources": lambda _: sim.fmm.laplace(np.ones((9, 4)), 1),
    "charges": lambda _: sim.fmm.laplace(np.eye(3), [1, 2]),
    "targets": lambda _: sim.fmm.laplace(np.eye(3), 1, [[0, np.nan, 0]]),
    "tolerance": lambda _: sim.fmm.laplace(np.eye(3), 1, tolerance=-1),
    "odrer": lambda _: sim.fmm.cost(np.eye(3), odrer=3),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named(case, cause):
    with pytest.raises(sim.ConfigError, match=re.escape(cause)):
        MISTAKES[cause](case)
    assert case.step == 0


def test_an_unknown_field_is_also_a_key_error_and_a_case_is_not_copied(case):
    with pytest.raises(KeyError):
        case["w"] = 1
    with pytest.raises(TypeError, match="make another"):
        copy.copy(case)


def test_texts_stay_texts_and_numbers_keep_their_bits():
    awkward = ['"', "'''", "\\", "\n[x]\ny = 1", "\0\x7f\t\r", "ü😀", "a.b", ""]
    numbers = [0.1 + 0.2, 5e-324, -1e308, 1e22, 2**63 - 1, True, np.float32(0.1), np.uint8(3), Decimal("0.5")]
    config = {"list": awkward, "numbers": numbers, **{text: {text: {text: text}} for text in awkward}}
    assert tomllib.loads(_toml.document(config)) == config


ODD_VALUES = [
    *(0, -1, 1e300, 2**64, 10**400, 5e-324, np.nan, np.inf, 1j, True, None, b"u", object(), "", "\0", "\ud800", "u"),
    *("(" * 5000, "-" * 5000 + "1", "laplace(" * 90 + "u" + ")" * 90, "+".join("u" * 3000), "mean(mean(u))", "1/0"),
    *([], [[]], [0, 0], [1] * 9, {}, {"file": "/"}, np.ones(()), np.ones(0), np.ones((1,) * 30), np.full(SHAPE, 1e308)),
]


@pytest.mark.filterwarnings("ignore::sim.SimWarning")
def test_no_input_crashes_the_interpreter_or_trips_a_bug():
    def attempt(call, *arguments, **options):
        try:
            call(*arguments, **options)
        except (sim.Error, TypeError, UnicodeError) as error:
            assert "a bug in sim" not in str(error), (arguments, options)

    def start(**options):
        sim.Case(heat(), backend="reference", **options).advance(steps=1)

    case, chance = sim.Case(heat(), backend="reference"), random.Random(4)
    keys = [f"{table}.{key}" for table, entries in heat().items() if table != "model" for key in entries]
    for value in ODD_VALUES:
        for key in chance.sample([*keys, *heat()], 6):
            attempt(start, set={key: value})
        attempt(start, set=value)
        attempt(case.evaluate, value)
        attempt(case.__setitem__, "u", value)
        attempt(case.__getitem__, value)
        attempt(case.advance, steps=1)
        attempt(case.reset, D=value)
        attempt(sim.fmm.laplace, value, 1, order=1)
        attempt(sim.fmm.laplace, np.eye(3), value, order=1)
        attempt(sim.fmm.cost, np.eye(3), value, order=1)
        attempt(sim.fmm.cost, np.eye(3), order=1, max_particles_in_box=value)
    case.reset(D=1)
    case.advance()
    assert case.finished
