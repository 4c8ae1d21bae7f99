"""The experiment files in this folder, whose paths start at the data folder."""

from contextlib import chdir
from pathlib import Path

from ruamel.yaml import YAML

from common import start
from spanfuse import run_experiment


def main():
    files = sorted(Path(__file__).resolve().parent.glob("*.yaml"))
    with chdir(start(__doc__)):
        for file in files:
            print(
                f"### {file.stem}\n\n{run_experiment(YAML(typ='safe').load(file)).to_markdown()}", flush=True
            )


if __name__ == "__main__":
    main()
