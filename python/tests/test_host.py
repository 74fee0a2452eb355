"""The package as a guest in someone else's process."""

import os
import pty
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import assert_same_bits, heat, output_of, script

import sim

STATUS = """
def status(name):
    return next(line.split()[1] for line in open("/proc/self/status") if line.startswith(name + ":"))
"""


@pytest.mark.parametrize("imports", ["sim, h5py, netCDF4", "netCDF4, h5py, sim", "h5py, sim, netCDF4"])
def test_three_copies_of_hdf5_share_a_process(imports):
    output_of(
        script(f"""
        import os, sys, numpy
        # With this flag, any symbol that one copy exported would be bound by the next.
        sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
        import {imports}
        with netCDF4.Dataset("first.nc", "w") as file:
            file.createDimension("y", 5), file.createDimension("x", 8)
            file.createVariable("u", "f8", ("y", "x"), zlib=True)[:] = numpy.eye(5, 8)
        changes = {{"initial.u": {{"file": "first.nc"}}, "output.compression": 4}}
        frames = sim.run(CONFIG, set=changes, out="out", backend="reference")
        with h5py.File("out/run.h5") as a, netCDF4.Dataset("out/run.h5") as b:
            case = sim.Case(CONFIG, set={{"initial": {{"file": "out/run.h5"}}}}, backend="reference")
            assert (a["u"][0] == numpy.eye(5, 8)).all()
            assert all((last == case["u"]).all() for last in (a["u"][-1], b["u"][-1], frames["u"][-1]))
        """)
    )


def test_the_module_exports_only_its_entry_point():
    symbols = output_of(["nm", "--dynamic", "--defined-only", sim._native.__file__])
    assert [line.split()[-1] for line in symbols.splitlines()] == ["PyInit__native"]


def test_signals_and_threads_are_left_as_they_were():
    output_of(
        script(
            STATUS
            + """
import ctypes, signal, threading, time, numpy, sim

def handler(number):
    action = (ctypes.c_void_p * 32)()
    ctypes.CDLL(None).sigaction(number, None, action)
    return action[0]

def host():
    time.sleep(0.2)
    return [handler(number) for number in range(1, 32)], status("SigBlk"), status("Threads")

signal.signal(signal.SIGUSR1, print)
before = host()
sim.run(CONFIG, set={"output.compression": 1}, backend="cpu")
sim.fmm.laplace(numpy.eye(3), 1)
with sim.Case(CONFIG, backend="cpu", threads=3) as case:
    case.advance()
    assert int(host()[2]) == int(before[2]) + 3
assert host() == before, (host(), before)
"""
        )
    )


def test_cases_made_and_dropped_leave_memory_flat():
    printed = output_of(
        script(
            STATUS
            + """
import sim
for number in range(300):
    # Each has expressions that no other shares.
    rate = "D * laplace(u)" + "".join(f" + 1e-9 * sin({number + term / 8} * u)" for term in range(3))
    sim.Case(CONFIG, set={"equations.u": rate}, backend="reference").advance(steps=1)
    if number in (49, 299):
        print(status("VmRSS"))
"""
        )
    )
    early, late = map(int, printed.split())
    assert late - early < 2000, "kilobytes"


def test_other_threads_run_while_a_case_advances():
    case, interval = sim.Case(heat(), backend="reference"), sys.getswitchinterval()
    worker = threading.Thread(target=case.advance, kwargs={"steps": 30_000, "progress": False})
    # This thread now gets the GIL back only if the other gives it up, or ends.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        assert worker.is_alive()
    finally:
        sys.setswitchinterval(interval)
        worker.join()
    assert case.step == 30_000


def test_threads_may_have_cases_of_their_own_or_share_one():
    def last_state(diffusivity):
        case = sim.Case(heat(), set={"parameters.D": diffusivity}, backend="reference")
        case.advance()
        return case["u"]

    shared, values = sim.Case(heat(), backend="reference"), [0.1 * n for n in range(1, 11)]
    with ThreadPoolExecutor(4) as pool:
        for found, expected in zip(pool.map(last_state, values), map(last_state, values), strict=True):
            assert_same_bits(found, expected)
        list(pool.map(lambda _: shared.advance(steps=2), range(8)))
    assert_same_bits(shared["u"], last_state(1.0))


def test_a_forked_process_makes_its_own_cases_and_is_told_of_inherited_ones():
    output_of(
        script("""
        import multiprocessing, numpy, sim
        CONFIG["initial"]["u"] = numpy.eye(5, 8)

        def work(diffusivity):
            frames = sim.run(CONFIG, set={"parameters.D": diffusivity}, backend="reference")
            return frames["u"].values.tolist(), sim.fmm.laplace(numpy.eye(3), diffusivity).tolist()

        def use_inherited():
            try:
                case.advance()
            finally:
                case.close()

        case, expected = sim.Case(CONFIG, backend="reference"), [work(0.5), work(1)]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(work, [0.5, 1]) == expected
            try:
                pool.apply(use_inherited)
            except sim.ConfigError as error:
                assert "before a fork" in str(error)
            else:
                raise AssertionError
        case.reset()
        case.advance()
        assert case["u"].tolist() == expected[1][0][-1]
        """)
    )


def interrupted_on_a_terminal(words, sign):
    """Sends Ctrl-C once `sign` has shown. Returns all that was shown, and the exit status."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(words, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        watchdog, shown = threading.Timer(60, process.kill), b""
        watchdog.start()
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while sign not in shown:
                shown += terminal.read(4096)
            process.send_signal(signal.SIGINT)
            while True:
                shown += terminal.read(4096)
        watchdog.cancel()
    return shown.decode(), process.returncode


def test_ctrl_c_stops_a_case_that_can_go_on():
    program = """
        import sim
        case, unbroken = (sim.Case(CONFIG, set={"parameters.D": 1e-6}, backend="reference") for _ in "ab")
        try:
            case.advance(until=1e9)
        except KeyboardInterrupt:
            case.advance(steps=3)
            unbroken.advance(steps=case.step, progress=False)
            print("the same:", (case["u"] == unbroken["u"]).all())
        """
    shown, status = interrupted_on_a_terminal(script(program), b"%  step ")
    assert status == 0 and shown.endswith(" \rthe same: True\r\n"), shown


def test_ctrl_c_saves_a_run_that_can_be_resumed():
    program = """
        import logging, sim
        try:
            sim.run(CONFIG, set={"time.end": 1e9}, out="out", backend="reference")
        except KeyboardInterrupt:
            print("saved at", int(sim.run(CONFIG, out="out", resume=True, backend="reference")["step"][-1]))
        """
    shown, status = interrupted_on_a_terminal(script(program), b"%  step ")
    assert status == 0 and int(shown.split("saved at")[1]) > 16, shown


def test_ctrl_c_stops_the_fmm():
    program = """
        import numpy, sim, threading
        points = numpy.random.default_rng(0).normal(size=(300_000, 3))
        threading.Timer(0.2, print, ["working"]).start()
        sim.fmm.laplace(points, 1, order=50, threads=1)
        """
    shown, status = interrupted_on_a_terminal(script(program), b"working")
    assert status == -signal.SIGINT and "KeyboardInterrupt" in shown, shown


def test_ctrl_c_stops_the_command_as_it_stops_the_binary():
    sim.Case(heat(), set={"time.end": 1e9}, backend="reference").to_toml("long.toml")
    words = [sys.executable, "-m", "sim", "run", "long.toml", "--backend=reference"]
    shown, status = interrupted_on_a_terminal(words, b"%  step ")
    assert status == 130 and "the state is saved" in shown and "Traceback" not in shown, shown


@pytest.mark.parametrize(("module", "progress", "is_shown"), [("ipykernel.iostream", None, True), ("io", None, False)])
def test_progress_shows_in_a_notebook_but_not_in_a_log(monkeypatch, module, progress, is_shown):
    lines = []
    members = {"write": lambda _, text: lines.append(text), "flush": lambda _: None, "isatty": lambda _: False}
    monkeypatch.setattr(sys, "stderr", type("OutStream", (), {**members, "__module__": module})())
    monkeypatch.setattr(sim._waiting, "QUIET_SECONDS", 0)
    sim.Case(heat(), backend="reference").advance(steps=30_000, progress=progress)
    assert any("%  step " in line for line in lines) == is_shown


def test_nvrtc_from_pip_is_found_by_its_name():
    pytest.importorskip("nvidia.cu13")
    program = """
        import ctypes, sim._nvrtc
        sim._nvrtc.load()
        nvrtc, program = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void k() {}", None, 0, None, None)
        assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
        """
    output_of(script(program), env={**os.environ, "LD_LIBRARY_PATH": ""})
