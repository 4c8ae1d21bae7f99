import subprocess
import sys

import pytest
from sklearn.base import clone

from samples import blobs
from spanfuse import Classifier, load
from spanfuse.api import ModelFileError, PluginError, PluginWarning, SpecError
from spanfuse.contracts.component import descriptions_of
from spanfuse.runtime.registry import installed

HOOK = "from spanfuse.api import *\n@hookimpl\ndef "
CODEBOOK = """
    from typing import ClassVar
    import numpy as np
    from spanfuse.api import Code, Codebook, hookimpl

    class Doubled(Codebook):
        name: ClassVar[str] = "{name}"

        def design(self, n_classes, ctx, pilot):
            return Code({matrix})

    @hookimpl
    def spanfuse_components():
        return [Doubled]
"""


def codebook(name="doubled", matrix="np.tile(np.eye(n_classes), 2)"):
    return CODEBOOK.format(name=name, matrix=matrix)


def test_a_plugin_component_is_usable_by_name(install_plugin):
    install_plugin("good", codebook())
    X, y = blobs()
    model = Classifier("askf", {"codebook": "doubled"}).fit(X, y)
    assert model.explain(X).scores.shape == (90, 6)
    assert model.score(X, y) > 0.9


def test_a_plugin_can_ship_a_spec(install_plugin, tmp_path):
    (tmp_path / "gentle.yaml").write_text("extends: svc\nhead: {C: 0.5}\n")
    install_plugin("with-spec", f"{HOOK}spanfuse_specs(): return [{str(tmp_path / 'gentle.yaml')!r}]")
    assert Classifier("gentle").fit(*blobs()).report_["spec"]["head"]["C"] == 0.5


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed_anywhere", "not_installed_anywhere"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def spanfuse_components(): return []", "hookimpl"),
        (HOOK + "spanfuse_components(): return 1 / 0", "ZeroDivisionError"),
        (HOOK + "spanfuse_components(): return [int]", "not a subclass of Component"),
        (HOOK + "spanfuse_components(): return [Encoder]", "must have a `name`"),
        (HOOK + "spanfuse_compnents(): return []", "spanfuse_compnents"),
        (codebook().replace("def design", "def draw"), "lacks design"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_load(install_plugin, source, cause):
    install_plugin("bad", source)
    install_plugin("good", codebook("fine"))
    with pytest.warns(PluginWarning, match=f"'bad'.*{cause}"):
        registry = installed()
    assert {"fine", "simplex"} <= set(registry.names("codebook"))
    with pytest.raises(SpecError, match="'bad' failed to load"):
        Classifier("askf", {"codebook": "doubled"}).fit(*blobs())


def test_two_plugins_claiming_one_name_are_both_named(install_plugin):
    for name in ("first", "second"):
        install_plugin(name, codebook())
    with pytest.raises(PluginError) as caught:
        installed()
    assert all(repr(word) in str(caught.value) for word in ("first", "second", "doubled"))


def test_a_plugin_keeps_a_name_that_a_built_in_has_and_the_shipped_specs_keep_the_built_in(
    install_plugin, tmp_path
):
    def width(model):
        return model.explain(X).scores.shape[1]

    X, y = blobs()
    Classifier().fit(X, y).save(tmp_path / "before")
    uninstall = install_plugin("older", codebook("one-vs-rest"))
    codebooks = {
        "shipped": {},
        "theirs": {"codebook": "one-vs-rest"},
        "ours": {"codebook": "spanfuse:one-vs-rest"},
    }
    for name, overrides in codebooks.items():
        Classifier("askf", overrides).fit(X, y).save(tmp_path / name)
    assert [width(clone(load(tmp_path / name)).fit(X, y)) for name in codebooks] == [3, 6, 3]
    with pytest.raises(ModelFileError, match="'older' has taken"):
        load(tmp_path / "before")
    uninstall()
    assert width(load(tmp_path / "shipped")) == 3
    with pytest.raises(ModelFileError, match=r"Install older 1\.2"):
        load(tmp_path / "theirs")


def test_the_defaults_and_parents_of_built_ins_stay_built_ins(install_plugin, tmp_path):
    (tmp_path / "askf.yaml").write_text("head: ridge")
    source = f"{HOOK}spanfuse_specs(): return [{str(tmp_path / 'askf.yaml')!r}]\n"
    source += "class Mine(Solver):\n name = 'smo'\n solves = (int,)\n solve = lambda *_: None\n"
    install_plugin("older", f"{source}{HOOK}spanfuse_components(): return [Mine]")
    heads = [Classifier(spec).fit(*blobs()).report_["spec"]["head"] for spec in ("askf", "askf-hinge")]
    assert (heads[0]["use"], heads[1]["solver"]["use"]) == ("ridge", "spanfuse:smo")


@pytest.mark.parametrize(("matrix", "cause"), [("np.ones((3, 2))", "own row"), ("np.eye(5)", "5 rows for 3")])
def test_a_wrong_code_is_refused(install_plugin, matrix, cause):
    install_plugin("wrong", codebook(matrix=matrix))
    with pytest.raises(PluginError, match=cause):
        Classifier("askf", {"codebook": "doubled"}).fit(*blobs())


def test_every_built_in_describes_itself_and_its_settings():
    for entry in installed().entries.values():
        if entry.kind != "spec":
            assert entry.item.summary(), entry.name
            assert all(descriptions_of(entry.item).values()), entry.name


def loaded_after(code):
    probe = f"import sys\n{code}\nprint(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    return set(modules.split()) & {"torch", "cvxpy", "numba", "pytorch_lightning"}


@pytest.mark.slow
def test_heavy_libraries_load_only_when_a_fit_needs_them():
    everything = "from spanfuse import *; from spanfuse.specs.build import load_spec; load_spec('voaskf')"
    assert loaded_after(everything) == set()
    assert loaded_after(f"{everything}; Classifier().fit([[0], [1], [2]], [0, 1, 1])") == set()
