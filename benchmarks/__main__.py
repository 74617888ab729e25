"""Print a table for each group: every module of `benchmarks.groups` has `rows()`."""

import argparse
import pkgutil
from importlib import import_module

from benchmarks import groups


def shown(value: float, unit: str) -> str:
    if unit == "B":
        return f"{value / 1e6:,.1f} MB"
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(groups.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("group", nargs="*", help=f"any of {', '.join(known)}; all by default")
    for name in parser.parse_args().group or known:
        print(f"\n### {name}\n\n| Job | xlfit | Peer | Its figure | Ratio | Target |")
        print("|---|--:|---|--:|--:|---|")
        for row in import_module(f"benchmarks.groups.{name}").rows():
            ratio = row.peer / row.ours
            target = ""
            if row.target is not None:
                target = f"{row.target:.2g}" + ("" if ratio >= row.target else ", missed")
            print(
                f"| {row.job} | {shown(row.ours, row.unit)} | {row.peer_name} "
                f"| {shown(row.peer, row.unit)} | {ratio:.3g} | {target} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
