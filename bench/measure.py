import json
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
ROUNDS = 5
SLOW_SECONDS = 3.0  # a command that takes longer is run twice


@dataclass
class Cost:
    seconds: float
    peak_bytes: int
    cpu_seconds: float


def warm(command: Command) -> None:
    """Reads the command's files, or a large one would come from the disk while a small one stays cached."""
    for path in command:
        if isinstance(path, Path) and path.is_file():
            subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)


def run_once(command: Command) -> Cost:
    warm(command)
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))}: exit status {process.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime)


def measure(*commands: Command) -> list[Cost]:
    """Each command's quickest run. They take turns, so that a slow spell of the machine falls on all."""
    runs: list[list[Cost]] = [[] for _ in commands]
    for number in range(ROUNDS):
        for command, own in zip(commands, runs):
            if number < 2 or own[-1].seconds < SLOW_SECONDS:
                own.append(run_once(command))
    return [min(own, key=lambda cost: cost.seconds) for own in runs]


def time_calls(server: Command, calls: Sequence[object]) -> list[float]:
    """The seconds that each call of a tool takes, in one MCP server."""
    seconds = []
    with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        for call in calls:
            start = time.perf_counter()
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}),
                file=process.stdin,
                flush=True,
            )
            if json.loads(process.stdout.readline())["result"]["isError"]:
                raise SystemExit(f"{call} failed")
            seconds.append(time.perf_counter() - start)
    return seconds


def report(
    what: str, value: float, unit: str, at_least: float | None = None, at_most: float | None = None, detail: str = ""
) -> None:
    target = f">= {at_least}" if at_least else f"<= {at_most}" if at_most else ""
    missed = (at_least and value < at_least) or (at_most and value > at_most)
    verdict = "MISSED" if missed else "met" if target else ""
    print(f"{what:<66} {value:7.2f} {unit:<2} {target:>7} {verdict:<6} {detail}", flush=True)


def both(first: Cost, second: Cost) -> str:
    return f"({first.seconds:.3f} s, {second.seconds:.3f} s)"
