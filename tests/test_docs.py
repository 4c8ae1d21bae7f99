"""The manual's examples run."""

import re
from pathlib import Path

import pytest

from samples import swept, wine
from spanfuse import Classifier

ROOT = Path(__file__).parents[1]


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.mark.parametrize(
    "page",
    swept(
        [
            "README.md",
            "docs/estimators.md",
            "docs/views.md",
            "docs/select.md",
            "docs/ahse.md",
            "docs/robustness.md",
            "docs/wbsnn.md",
            "docs/training.md",
            "docs/explanations.md",
            "docs/scale.md",
        ],
        ["README.md"],
    ),
)
def test_the_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(examples(page, "python"), {})
    assert capsys.readouterr().out


def test_the_example_spec_and_plugin_learn(install_plugin, tmp_path):
    install_plugin("my-plugin", examples("docs/plugins.md", "python"))
    (tmp_path / "my.yaml").write_text(examples("docs/specs.md", "yaml"))
    X, new, y, truth = wine()
    (tmp_path / "fused.yaml").write_text(examples("docs/ahse.md", "yaml"))
    (tmp_path / "searched.yaml").write_text(examples("docs/tuning.md", "yaml"))
    (tmp_path / "selected.yaml").write_text(examples("docs/select.md", "yaml"))
    own = {"encoders": ["standardize", "squash"], "head": "least-squares"}
    for spec in (*tmp_path.glob("*.yaml"), own):
        assert Classifier(spec).fit(X, y).score(new, truth) > 0.9
