import argparse
from pathlib import Path

from . import WRITERS
from .workload import FAULTS, Workload, simulate


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m generator", description="Writes a simulated training run.")
    parser.add_argument("path", type=Path)
    parser.add_argument("--format", choices=WRITERS, default="kineto")
    parser.add_argument("--fault", choices=FAULTS, action="append", default=[])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--layers", type=int, default=12)
    given = parser.parse_args()
    workload = Workload(seed=given.seed, steps=given.steps, layers=given.layers, faults=frozenset(given.fault))
    given.path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[given.format](simulate(workload), given.path)


main()
