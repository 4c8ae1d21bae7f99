"""Rerun the benchmarks one at a time, and write each one's tables, with the machine's facts, to a file."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from parts import PARTS, RESULTS

HERE = Path(__file__).parent
MOST_MINUTES = 20


def commands():
    """By each benchmark's name, its script and options. A part's name is `script.part`.

    A benchmark is a file here that can be run. `make gpu-check` runs the one that needs a GPU.
    """
    found = {}
    # auto_accuracy shows the scores that auto_realmlp has kept.
    for file in sorted(HERE.glob("*.py"), key=lambda file: (file.stem != "auto_realmlp", file.stem)):
        if file.stem in PARTS:
            found |= {f"{file.stem}.{part}": [file, "--part", part] for part in PARTS[file.stem]}
        elif file.stem not in ("run", "gpu_check") and 'if __name__ == "__main__"' in file.read_text("utf-8"):
            found[file.stem] = [file]
    return found


def rerun(name, command, folder):
    """Run one benchmark, and return whether it finished. If not, the tables of an earlier run stay."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *command], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        print(f"{done.stdout}{name}: did not finish", file=sys.stderr)
        return False
    minutes, output = (time.perf_counter() - started) / 60, folder / f"{name}.md"
    output.write_text(f"## {name}\n\n{time.strftime('%Y-%m-%d')}, {done.stdout}", "utf-8")
    print(f"{output}: {minutes:.1f} minutes, {done.stdout.count('MISSED')} goals missed", flush=True)
    if minutes > MOST_MINUTES:
        print(f"{name} took over {MOST_MINUTES} minutes: divide it in benchmarks/parts.py", file=sys.stderr)
    return True


def main():
    known = commands()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="see benchmarks/README.md")
    parser.add_argument("only", nargs="*", help=f"names, or their beginnings: {', '.join(known)}")
    parser.add_argument("-o", "--output", type=Path, default=RESULTS, help="the folder to write to")
    given = parser.parse_args()
    if not given.data.is_dir():
        parser.error(f"there is no folder {given.data}")
    for start in given.only:
        if not any(name.startswith(start) for name in known):
            parser.error(f"no benchmark's name begins with {start!r}; they are {', '.join(known)}")
    given.output.mkdir(parents=True, exist_ok=True)
    chosen = [name for name in known if name.startswith(tuple(given.only) or "")]
    unfinished = [name for name in chosen if not rerun(name, [*known[name], given.data], given.output)]
    if unfinished:
        sys.exit(f"Did not finish: {', '.join(unfinished)}")


if __name__ == "__main__":
    main()
