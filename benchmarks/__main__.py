import argparse
import importlib

from tabulate import tabulate

NAMES = ["verdict_time", "error_rates", "coverage", "accuracy", "counting"]
NAMES += ["unused", "scale", "audit", "sweep", "suite"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run with nothing else busy.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)} (default: all)")
names = parser.parse_args().names or NAMES
if unknown := set(names) - set(NAMES):
    parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(NAMES)}")
for name in names:
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n\n{module.__doc__}\n", flush=True)
    print(tabulate(list(module.rows()), "keys", "github", disable_numparse=True, stralign=None), flush=True)
