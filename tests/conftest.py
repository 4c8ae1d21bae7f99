import gc
import random
import sys
import textwrap
from collections import Counter

import pytest
from hypothesis import settings

from samples import BACKENDS, TABLE
from spanfuse.api import Context
from spanfuse.cli import main
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_backend

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

# A prime, so that the quick cases do not all fall on one backend or one value of another short parameter.
SWEEP_STRIDE = 7


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the garbage collector from searching the imported libraries, during collection and after it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as slow all but every seventh case of a sweep."""
    n_cases = Counter()
    for item in items:
        if item.get_closest_marker("sweep") and not item.get_closest_marker("slow"):
            if n_cases[item.function] % SWEEP_STRIDE:
                item.add_marker(pytest.mark.slow)
            n_cases[item.function] += 1


@pytest.fixture(autouse=True)
def seeded_entropy(monkeypatch):
    """Fits without a `random_state` still differ from each other, but not from one run to the next."""
    monkeypatch.setattr("numpy.random.bit_generator.randbits", random.Random(0).getrandbits)


@pytest.fixture(params=BACKENDS, scope="session")
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def ctx(backend):
    return Context(load_backend(backend))


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Install a distribution with a real entry point, for this test only. Returns how to uninstall it."""
    site = tmp_path / "site"
    modules = []

    def install(name, source, version="1.2"):
        module = name.replace("-", "_")
        info = site / f"{module}-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(f"[spanfuse]\nplugin = {module}\n")
        (site / f"{module}.py").write_text(textwrap.dedent(source))
        modules.append(module)
        monkeypatch.syspath_prepend(site)
        installed.cache_clear()

        def uninstall():
            (info / "entry_points.txt").unlink()
            installed.cache_clear()

        return uninstall

    yield install
    for module in modules:
        sys.modules.pop(module, None)
    installed.cache_clear()


@pytest.fixture
def toys(install_plugin):
    """The components of `toy_plugin`, installed."""
    import toy_plugin

    toy_plugin.SEEN.clear()
    return install_plugin("toys", "from toy_plugin import spanfuse_components")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder that holds table.csv."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)

    def run(command, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        result = capsys.readouterr()
        assert stopped.value.code == status, result.err
        return result

    return run
