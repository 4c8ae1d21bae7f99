"""Rerun the benchmarks one at a time, and write each one's tables, with the machine's facts, to a file."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent


def scripts():
    """A benchmark is a file here that can be run. `make gpu-check` runs the one that needs a GPU."""
    files = (file for file in sorted(HERE.glob("*.py")) if file.stem not in ("run", "gpu_check"))
    return {file.stem: file for file in files if 'if __name__ == "__main__"' in file.read_text("utf-8")}


def rerun(script, data, folder):
    """Whether it ran through. If not, the tables of an earlier run stay."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, script, data], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        print(f"{done.stdout}{script.stem}: did not finish", file=sys.stderr)
        return False
    minutes, output = (time.perf_counter() - started) / 60, folder / f"{script.stem}.md"
    output.write_text(f"## {script.stem}\n\n{time.strftime('%Y-%m-%d')}, {done.stdout}", "utf-8")
    print(f"{output}: {minutes:.1f} minutes, {done.stdout.count('MISSED')} goals missed", flush=True)
    return True


def main():
    known = scripts()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="see docs/benchmarks.md")
    parser.add_argument("only", nargs="*", help=f"names, or their beginnings: {', '.join(known)}")
    parser.add_argument("-o", "--output", type=Path, default=HERE / "results", help="the folder to write to")
    given = parser.parse_args()
    if not given.data.is_dir():
        parser.error(f"there is no folder {given.data}")
    for start in given.only:
        if not any(name.startswith(start) for name in known):
            parser.error(f"no benchmark's name begins with {start!r}; they are {', '.join(known)}")
    given.output.mkdir(parents=True, exist_ok=True)
    chosen = [file for name, file in known.items() if name.startswith(tuple(given.only) or "")]
    unfinished = [file.stem for file in chosen if not rerun(file, given.data, given.output)]
    if unfinished:
        sys.exit(f"Did not finish: {', '.join(unfinished)}")


if __name__ == "__main__":
    main()
