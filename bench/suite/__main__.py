"""Installs the peers, runs the benchmarks that this machine can, and prints one table of ratios.

Options after -- go to the one benchmark that is named: bench/run weno-cpu -- --cells 64
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.common.sim import ROOT, Sim, existing_binary
from bench.common.timing import FIGURES_VARIABLE
from bench.suite.catalogue import BENCHMARKS, Benchmark, chosen
from bench.suite.environments import python_with

COLUMNS = {"case": "case", "ratio": "ratio", "ours": "sim", "against": "against", "other": "theirs"}


def read_options() -> tuple[argparse.Namespace, list[str]]:
    """Ours, and those to pass on."""
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    names = [name + " (only when named)" * benchmark.is_study for name, benchmark in BENCHMARKS.items()]
    parser = argparse.ArgumentParser(
        "bench/run",
        description=__doc__,
        epilog="\n  ".join(["benchmarks:", *names]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a benchmark, or a word of several, such as gpu")
    parser.add_argument("--sim", type=existing_binary, metavar="PATH", help="measure this binary and build none")
    parser.add_argument("--no-install", action="store_true", help="use the packages that this Python has")
    options, passed_on = parser.parse_intermixed_args(words[:split]), words[split + 1 :]
    try:
        options.names = chosen(options.names)
    except ValueError as error:
        parser.error(str(error))
    if passed_on and len(options.names) > 1:
        parser.error("options after -- need the name of one benchmark")
    return options, passed_on


def release_build() -> Sim:
    if status := subprocess.run([ROOT / "sim", "--version"]).returncode:
        raise SystemExit(status)
    return Sim(Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).absolute() / "release" / "sim")


def run(benchmark: Benchmark, sim: Sim, passed_on: list[str], may_install: bool) -> None:
    python = Path(sys.executable)
    if benchmark.requirements and may_install:
        python = python_with(benchmark.requirements, benchmark.needs_cupy())
        if benchmark.imports_package:
            subprocess.run([str(python), "-m", "pip", "install", "--quiet", ROOT], check=True)
    if benchmark.preparation:
        subprocess.run([str(python), "-m", f"bench.{benchmark.preparation}"], check=True)
    arguments = [str(sim.binary), *benchmark.options, *passed_on]
    subprocess.run([str(python), "-m", f"bench.{benchmark.module}", *arguments], check=True)


def print_table(figures: list[dict[str, str]]) -> None:
    """In Markdown."""
    widths = {key: max(len(row[key]) for row in [COLUMNS, *figures]) for key in COLUMNS}
    rule = {key: "-" * width for key, width in widths.items()}
    for row in [COLUMNS, rule, *figures]:
        print("| " + " | ".join(row[key].ljust(width) for key, width in widths.items()) + " |")


def main() -> int:
    options, passed_on = read_options()
    sim = options.sim or release_build()
    notes, status = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        figures = Path(scratch) / "figures"
        figures.touch()
        # An empty cache, or schedules that were tuned earlier would pass for the default ones.
        os.environ.update({FIGURES_VARIABLE: str(figures), "SIM_CACHE_DIR": f"{scratch}/cache"})
        for name in options.names:
            print(f"\n== {name}", flush=True)
            try:
                if obstacle := BENCHMARKS[name].obstacle(sim):
                    print(f"skipped: {obstacle}")
                    notes.append(f"skipped {name}: {obstacle}")
                else:
                    run(BENCHMARKS[name], sim, passed_on, not options.no_install)
            except subprocess.CalledProcessError:
                notes.append(f"FAILED {name}: see its output above")
                status = 1
            except KeyboardInterrupt:
                notes.append(f"interrupted in {name}")
                status = 130
                break
        print()
        if rows := [json.loads(line) for line in figures.read_text().splitlines()]:
            print_table(rows)
    for note in notes:
        print(note)
    return status


if __name__ == "__main__":
    sys.exit(main())
