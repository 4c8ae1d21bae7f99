"""A compiled loop runs whatever has happened to numba's cache."""

import numba
import pytest
from numba.core import caching

from spanfuse_plugins.compiling import compiled


def double(number):
    return 2 * number


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def run_anew():
    """Whether the loop came from the cache."""
    loop = compiled(double)
    assert loop(21) == 42
    return bool(loop.stats.cache_hits)


DAMAGES = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed inside": lambda content: content[:100] + bytes(len(content) - 120) + content[-20:],
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_is_passed_over_and_mended(cache, suffix, damage):
    assert not run_anew()
    (file,) = cache.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert [run_anew(), run_anew()] == [False, True]


def test_a_full_disk_only_costs_the_compilation(cache, monkeypatch):
    def refuse(*_):
        raise OSError("Disk quota exceeded")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", refuse)
    assert [run_anew(), run_anew()] == [False, False]
