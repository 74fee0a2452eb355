"""`sim.run`, `sim.check` and the command."""

import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import CONFIGS, SHAPE, assert_same_bits, command, heat, last_frame, output_of

import sim

SMALL = {
    "phasefield_42": {"grid.cells": [9, 7, 40], "time.steps": 3},
    "euler_sod": {"time.steps": 4, "precision": "f32"},
    "euler_free_stream": {"time.steps": 1},
}


@pytest.mark.parametrize("name", SMALL)
def test_a_run_and_a_case_give_the_commands_bits(name):
    path, changes = CONFIGS / f"{name}.toml", SMALL[name]
    command("run", path, "--out=command", "--backend=reference", *(f"--set={k}={v}" for k, v in changes.items()))
    frames, case = sim.run(path, set=changes, backend="reference"), sim.Case(path, set=changes, backend="reference")
    case.advance()
    with h5py.File("command/run.h5") as expected:
        for field in expected.attrs["field_names"]:
            assert frames[field].dims == ("time", *"zyx"[-len(case.shape) :])
            assert frames[field].dtype == expected[field].dtype
            assert_same_bits(frames[field], expected[field][()])
            assert_same_bits(case[field], expected[field][-1])
        for series in expected.attrs["diagnostic_names"]:
            found = frames[f"diagnostics_{series}" if series in case else series]
            assert_same_bits(found, expected["diagnostics"][series][()])
            assert case.diagnostics()[series] == found[-1]
        assert_same_bits(case.coordinates["x"], expected["x"][()])
        assert ("mesh_x" in frames.coords) == ("mesh" in expected)
        assert (case.time, case.step, case.finished) == (expected["time"][-1], expected["step"][-1], True)


def test_files_are_kept_only_in_out(monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", "scratch")
    config = heat(initial={"u": np.arange(40).reshape(SHAPE)})
    frames = sim.run(config, backend="reference")
    sim.Case(config, backend="reference").close()
    assert [path.name for path in Path().rglob("*")] == ["scratch"]

    assert sim.run(config, out="kept", backend="reference")["u"].equals(frames["u"])
    Path("again.toml").write_text(frames_config := command("inspect", "kept", "--config").stdout)
    assert str(Path("kept/inputs").resolve()) in frames_config
    command("run", "again.toml", "--backend=reference")
    assert_same_bits(last_frame("out/again", "u"), frames["u"][-1])


def test_an_earlier_run_is_refused_resumed_or_replaced():
    def run(first, **options):
        return sim.run(heat(initial={"u": np.eye(*SHAPE) * first}), backend="reference", **options)

    short = run(1, out="out", set={"time.end": 1})
    with pytest.raises(sim.ConfigError, match="holds an earlier output"):
        run(1, out="out")
    with pytest.raises(sim.ConfigError, match="initial.u"):
        run(2, out="out", resume=True)
    assert_same_bits(run(1, out="out", resume=True)["u"][-1], run(1)["u"][-1])
    assert run(2, out="out", force=True)["u"][0, 0, 0] == 2
    assert (short["u"][0, 0, 0], short["time"][-1]) == (1, 1)


def test_a_diagnostic_may_have_a_fields_name():
    frames = sim.run(heat(diagnostics={"u": "max(u)", "total": "integral(u)"}), backend="reference")
    assert frames["diagnostics_u"][-1] == frames["u"][-1].max()
    np.testing.assert_allclose(frames["total"], 100, rtol=1e-14)
    assert_same_bits(frames["diagnostics_time"], frames["time"])


def test_check_says_what_the_command_says():
    path = CONFIGS / "heat.toml"
    expected = json.loads(command("check", path, "--set=define.cells=9", "--backend=reference", "--json").stdout)
    assert sim.check(path, set=["define.cells=9"], backend="reference") == expected


def test_a_bad_config_has_the_commands_text():
    path = CONFIGS / "heat.toml"
    with pytest.raises(sim.ConfigError) as caught:
        sim.run(path, set=["time.stpes=3"])
    assert f"error: {caught.value}\n" == command("run", path, "--set=time.stpes=3", status=2).stderr


def test_warnings_point_at_the_caller_and_notes_are_logged(caplog):
    caplog.set_level(logging.INFO, "sim")
    with pytest.warns(sim.SimWarning, match="above the estimated limit of stability") as caught:
        sim.run(heat(equations={"u": "9 * D * laplace(u)"}), backend="reference")
    assert [warning.filename for warning in caught] == [__file__]
    assert "finished at step 16" in caplog.text


def test_the_package_holds_the_command():
    words = [sys.executable, "-m", "sim"]
    assert output_of([*words, "--version"]) == f"sim {sim.__version__}\n"
    output_of([*words, "new", "heat"])
    report = output_of([*words, "run", "heat.toml", "--set=define.cells=4", "--backend=reference", "--json"])
    assert json.loads(report)["finished"] and Path("out/heat/run.h5").exists()
    assert subprocess.run([*words, "run", "none.toml"], capture_output=True).returncode == 2
