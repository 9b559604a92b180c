"""The command line: runs seeds in parallel and reports each failure with its action log."""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from .sandbox import find_libfaketime, find_program
from .simulation import ACTIONS, Scenario, minimize_failure, simulate

DEFAULT_BINARY = Path(__file__).resolve().parents[2] / "target/debug/rethread"


def parse_numbers(text: str) -> list[int]:
    """Parse a list of numbers and inclusive ranges, such as "1,4-6"."""
    numbers: list[int] = []
    for item in text.split(","):
        first, _, last = item.partition("-")
        numbers.extend(range(int(first), int(last or first) + 1))
    return numbers


def parse_options() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description="Check that rethread loses no turn and leaks no erased text.")
    parser.add_argument("seeds", type=parse_numbers, help="seeds and ranges of seeds, such as 1,4-6")
    parser.add_argument("--steps", type=int, default=40, help="number of steps for each seed (default: 40)")
    parser.add_argument("--only", type=parse_numbers, metavar="STEPS", help="run only these step numbers")
    names = [action.__name__ for action in ACTIONS]
    parser.add_argument("--skip", nargs="+", default=[], choices=names, metavar="ACTION", help="omit these actions")
    parser.add_argument("--minimize", action="store_true", help="reduce each failure to the steps that cause it")
    parser.add_argument("--keep", action="store_true", help="keep the temporary home, and print the action log")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="number of seeds that run in parallel")
    binary = os.environ.get("RETHREAD", str(DEFAULT_BINARY))
    parser.add_argument("--binary", type=Path, default=binary, help="default: $RETHREAD, or the debug build")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} does not exist; run `cargo build`")
    return options


def run_seed(options: argparse.Namespace, seed: int) -> bool:
    """Run `seed`, print its result, and return whether it passed."""
    start_time = time.monotonic()
    scenario = Scenario(options.binary.resolve(), seed, options.skip)
    outcome = simulate(scenario, options.only or range(1, options.steps + 1), options.keep)
    if outcome.failure and options.minimize:
        outcome = minimize_failure(scenario, outcome)
    status = "FAIL" if outcome.failure else "ok"
    duration = time.monotonic() - start_time
    lines = [f"{status:5}{duration:4.0f} s  seed {seed}: {len(outcome.steps)} steps, {outcome.kill_count} kills"]
    if outcome.failure or options.keep:
        lines += outcome.log
    if outcome.failure:
        lines.append(f"seed {seed}: {outcome.failure}")
        arguments = [str(seed), "--keep", "--only", ",".join(map(str, outcome.steps))]
        if options.skip:
            arguments += ["--skip", *options.skip]
        lines.append(f"Reproduce with: tests/safety/run {' '.join(arguments)}\n")
    print("\n".join(lines), flush=True)
    return not outcome.failure


def main() -> int:
    """Run the requested seeds, and return the exit status."""
    options = parse_options()
    find_libfaketime()
    for program in ("strace", "zstd"):
        find_program(program)
    with ProcessPoolExecutor(options.jobs) as pool:
        results = list(pool.map(partial(run_seed, options), options.seeds))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
