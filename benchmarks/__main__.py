"""`python -m benchmarks [TEXT ...]` prints the table, for the cases whose name holds a TEXT."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import CASES, Unavailable, measure

HERE = Path(__file__).resolve().parent
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DATAHUB_SKIP_CONFIG": "true",
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "MPLBACKEND": "agg",
    "TQDM_DISABLE": "1",
}


def measure_apart(case, size, peer=""):
    module = case.setup.__module__
    command = [sys.executable, "-m", "benchmarks", "--one", module, case.name, str(size), peer]
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    return "failed" if finished.returncode else json.loads(finished.stdout.splitlines()[-1])


def measure_here(module, name, size, peer):
    importlib.import_module(module)
    case = CASES[name]
    os.chdir(tempfile.mkdtemp(dir=os.environ["BENCH_SCRATCH"]))
    try:
        print(json.dumps(measure(case.peers[peer][0] if peer else case.setup, int(size))))
    except Unavailable as reason:
        print(json.dumps(str(reason)))


def row(case, size):
    start = f"| {case.name} | {size:,} {case.unit} |"
    ours = measure_apart(case, size)
    if isinstance(ours, str):
        return f"{start} {ours} | | |"
    against = []
    for peer, (_, sizes) in case.peers.items():
        if size in sizes:
            theirs = measure_apart(case, size, peer)
            if not isinstance(theirs, str):
                theirs = f"**{theirs[0] / ours[0]:.3g}x** ({theirs[0]:.3g} s, {theirs[1]:,.0f} MB)"
            against.append(f"{peer}: {theirs}")
    return f"{start} {ours[0]:.3f} | {ours[1]:,.0f} | {'; '.join(against)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="TEXT")
    parser.add_argument("--area", default="*", help="only the cases of bench_AREA.py")
    parser.add_argument("--corpus", help="a folder with dbt/ and tables/")
    parser.add_argument("--one", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        return measure_here(*arguments.one)
    os.environ.update(QUIET, PYTHONPATH=str(HERE.parent))
    if arguments.corpus:
        os.environ["BENCH_CORPUS"] = str(Path(arguments.corpus).resolve())
    for module in sorted(HERE.glob(f"bench_{arguments.area}.py")):
        importlib.import_module(f"benchmarks.{module.stem}")
    print("| Case | Input | Seconds | Added MB | Peer's time over ours |\n|---|---|--:|--:|---|")
    failed = False
    with tempfile.TemporaryDirectory() as os.environ["BENCH_SCRATCH"]:
        for case in CASES.values():
            if not arguments.only or any(text in case.name for text in arguments.only):
                for size in case.sizes:
                    print(line := row(case, size), flush=True)
                    failed |= " failed" in line
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
