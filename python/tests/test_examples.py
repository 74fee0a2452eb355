"""The worked examples, the manual's code and the type stub."""

import math
import re
import sys
from pathlib import Path

import pytest
from support import CONFIGS, ROOT, command, output_of

import sim


def figures(example, *arguments):
    printed = output_of([sys.executable, ROOT / "python" / "examples" / example, *arguments])
    return {name: float(value) for name, value in re.findall(r"^(.+) = ([-+.e\d]+)", printed, re.MULTILINE)}


def test_the_fit_finds_the_parameters_that_made_the_images():
    found = figures("fit_diffusivity.py")
    # The noise leaves them uncertain by about 0.3%, and five cells across the spot's radius bias them as much.
    assert found["D"] == pytest.approx(4e-10, rel=0.015)
    assert found["k"] == pytest.approx(5e-4, rel=0.015)
    assert found["chi^2 for each pixel"] == pytest.approx(1, abs=0.05)
    command("check", "fitted.toml")


def test_the_cluster_keeps_its_energy_and_its_equilibrium():
    found = figures("nbody.py", "2000", "30")
    # A sample of 2000 stars is off by a few percent.
    assert found["energy"] == pytest.approx(-3 * math.pi / 64, rel=0.1)
    assert found["virial ratio"] == pytest.approx(1, abs=0.1)
    assert abs(found["energy drift"]) < 1e-5


def python_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if python_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_code_runs(page, monkeypatch):
    """A page's blocks run in order, beside its named configs and the outputs that they open. A run takes one step."""

    def briefly(config, set=None, **options):
        return run(config, set={**(set or {}), "time.steps": 1}, backend="reference", **options)

    run, names = sim.run, {}
    monkeypatch.setattr(sim, "run", briefly)
    Path("configs").symlink_to(CONFIGS)
    for config, name in re.findall(r"```toml\n(# (\w+\.toml)\n.*?)```", page.read_text(), re.DOTALL):
        Path(name).write_text(config)
    for block in python_of(page):
        for name in set(re.findall(r'"out/(\w+)/run\.h5"', block)):
            briefly(CONFIGS / f"{name}.toml", out=f"out/{name}")
        exec(block, names)


def test_the_manuals_code_is_found():
    assert {"README.md", "output.md", "python.md"} <= {page.name for page in PAGES}


def test_the_stub_has_what_the_native_module_has():
    stub = (Path(sim.__file__).parent / "_native.pyi").read_text()
    members = [name for owner in (sim._native.Task, sim._native.Worker) for name in vars(owner) if name[0] != "_"]
    assert set(re.findall(r"    def ([a-z]\w*)", stub)) == set(members)
