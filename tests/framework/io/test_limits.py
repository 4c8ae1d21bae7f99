"""Any input gives a result or a clear error, and what is past a limit is refused."""

import contextlib
import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.numpy import save
from scipy.io import savemat

from samples import ALL_SPECS, TABLE, peak_of
from spanfuse import Classifier, SpanfuseError, load
from spanfuse.api import DenseTable, LazyTable, ModelFileError, SpecError, TooLargeError
from spanfuse.cli import main
from spanfuse.io.sources import opening
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.files import Source, SourceFiles
from spanfuse.persistence import model_file
from spanfuse.persistence.state import flatten
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_spec

many = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
WORDS = st.sampled_from(
    [
        "extends",
        "head",
        "use",
        "encoders",
        "codebook",
        "members",
        "C",
        "solver",
        "kernels",
        "views",
        *ALL_SPECS[:3],
    ]
    + [name for _, name in installed().entries]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


def spliced(draw, content):
    start = draw(st.integers(0, len(content)))
    return (
        content[:start]
        + draw(st.binary(max_size=4))
        + content[start + draw(st.sampled_from([0, 1, 4, 10**9])) :]
    )


@pytest.mark.slow
@many
@given(st.data())
def test_any_spec_builds_or_is_a_spec_error(tmp_path, data):
    shipped = installed().find("spec", data.draw(st.sampled_from(ALL_SPECS))).item
    (tmp_path / "s.yaml").write_bytes(spliced(data.draw, shipped.read_bytes()))
    written = {
        "extends": shipped.stem,
        data.draw(st.sampled_from(["head", "encoders", "codebook"])): data.draw(VALUES),
    }
    for source in (tmp_path / "s.yaml", written):
        with contextlib.suppress(SpecError):
            spec = load_spec(source)
            assert load_spec(spec.settings()) == spec


def bomb(merging):
    lines = ["k0: &k0 {a: 1}"]
    for at in range(1, 40):
        aliases = f"[*k{at - 1}, *k{at - 1}, *k{at - 1}]"
        lines.append(f"k{at}: &k{at} " + (f"{{<<: {aliases}}}" if merging else aliases))
    return "\n".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bomb(True), "100,000 values"),
        (bomb(False), "100,000 values"),
        ("[" * 5000, "60 deep"),
        ("#" * 10**6 + "\n", "1 MB"),
    ],
    ids=["merges", "aliases", "nesting", "size"],
)
def test_a_spec_past_a_limit_is_refused(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(SpecError, match=message):
        load_spec(tmp_path / "s.yaml")


def read(path):
    return SourceFiles(Dialect()).table(Source(str(path)))


def status_of(*arguments):
    with pytest.raises(SystemExit) as stopped, contextlib.redirect_stdout(io.StringIO()):
        main([str(argument) for argument in arguments])
    return stopped.value.code


CELLS = st.sampled_from(
    [
        "",
        "1",
        "2",
        "0",
        "2.5",
        "3,5",
        "1,200",
        "-1e999",
        "a",
        "b c",
        "NA",
        "?",
        '"',
        "#",
        "Total",
        "\n",
        "é\0",
    ]
)


@pytest.mark.slow
@many
@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=7), st.sampled_from(",;\t "), st.booleans())
def test_any_text_is_inspected_or_refused(tmp_path, rows, separator, is_even):
    rows = [(row * 4)[:3] for row in rows] if is_even else rows
    (tmp_path / "t").write_text("\n".join(map(separator.join, rows)), encoding="utf-8")
    assert status_of("inspect", tmp_path / "t") in (0, 2)


@pytest.mark.slow
@many
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text("ab,;\"' \né", min_size=1)),
        min_size=2,
    ),
    st.sampled_from([",.", ";,", "\t.", "\t,"]),
)
def test_what_a_csv_writer_wrote_is_read_back_exactly(tmp_path, rows, marks):
    rows = [(f"{number:.17e}".replace(".", marks[1]), "1", f"x{text}x") for number, text in rows]
    with (tmp_path / "t").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=marks[0]).writerows([("size", "one", "text"), *rows])
    sheet = read(tmp_path / "t")
    assert sheet.cells.numbers[:, 0].tolist() == [float(row[0].replace(",", ".")) for row in rows]
    assert sheet.column("text").tolist() == [row[2] for row in rows]


NUMBERS = TABLE.iloc[:5, :4]
WRITERS = {
    "t.xlsx": NUMBERS.to_excel,
    "t.parquet": NUMBERS.to_parquet,
    "t.csv.gz": NUMBERS.to_csv,
    "t.npz": lambda path: np.savez(path, X=NUMBERS),
    "t.mat": lambda path: savemat(path, {"X": NUMBERS.to_numpy()}, do_compression=True),
    "t.svm": lambda path: path.write_text("1 1:0.5 3:1\n2 2:1\n"),
    "t.arff": lambda path: path.write_text(
        "@relation r\n@attribute a real\n@attribute b {u,v}\n@data\n1,u\n2,v\n"
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.filterwarnings("ignore")
@settings(many, max_examples=30)
@given(data=st.data())
def test_any_damaged_file_is_a_table_or_an_error_that_names_it(tmp_path, name, data):
    if not (tmp_path / name).exists():
        WRITERS[name](tmp_path / name)
    (damaged := tmp_path / f"damaged-{name}").write_bytes(spliced(data.draw, (tmp_path / name).read_bytes()))
    try:
        outcome = read(damaged).title
    except SpanfuseError as error:
        outcome = str(error)
    assert damaged.name in outcome


def test_a_data_file_past_the_limit_is_refused_packed_or_not(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(opening.MAX_FILE_BYTES + 1)
    with pytest.raises(TooLargeError, match=r"huge\.csv.*2 GB"):
        read(tmp_path / "huge.csv")
    monkeypatch.setattr(opening, "MAX_FILE_BYTES", 10**5)
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"1,2\n" * 10**5))
    np.savez_compressed(tmp_path / "t.npz", np.zeros((1000, 1000)))
    (tmp_path / "t.svm").write_text("1 1:1 2000000000:1\n" * 1000)
    for name in ("t.gz", "t.npz", "t.svm"):
        with pytest.raises(TooLargeError, match=name):
            read(tmp_path / name)


def test_ten_times_the_rows_take_at_most_twelve_times_the_memory(tmp_path):
    peaks = []
    for copies in (1, 20, 200):
        pd.concat([TABLE] * copies).to_csv(tmp_path / "t", index=False)
        peaks.append(peak_of(lambda: read(tmp_path / "t")))
    assert peaks[2] <= 12 * peaks[1]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = (
        Classifier("askf").fit(TABLE.iloc[:12, :4], TABLE["kind"][:12]),
        tmp_path_factory.mktemp("m") / "m",
    )
    model.save(path)
    return model, path.read_bytes()


@many
@given(st.data())
def test_any_damaged_model_is_the_model_or_a_model_file_error(saved, tmp_path, data):
    model, content = saved
    (tmp_path / "m").write_bytes(spliced(data.draw, content))
    with contextlib.suppress(ModelFileError):
        assert load(tmp_path / "m").report_ == model.report_


@pytest.mark.slow
@many
@given(st.data())
def test_any_header_with_a_right_checksum_opens_or_is_a_model_file_error(saved, tmp_path, data):
    state, arrays = flatten({"params": {}, "model": saved[0]._model})
    header = inner = json.loads(
        json.dumps({"format": 1, "plugins": {}, "spec": saved[0].report_["spec"], "state": state})
    )
    while True:
        key = data.draw(st.sampled_from(list(inner) if isinstance(inner, dict) else range(len(inner))))
        if not (inner[key] and isinstance(inner[key], dict | list) and data.draw(st.integers(0, 9))):
            break
        inner = inner[key]
    inner[key] = data.draw(VALUES)
    text = json.dumps(header)
    (tmp_path / "m").write_bytes(
        save(arrays, {"spanfuse": text, "sha256": model_file._checksum(text, arrays)})
    )
    with contextlib.suppress(ModelFileError):
        assert "spec" in load(tmp_path / "m").report_


def test_a_header_past_the_limit_is_neither_written_nor_read(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_HEADER_BYTES", 1000)
    Path(tmp_path, "m").write_bytes(saved[1])
    for use in (lambda: saved[0].save(tmp_path / "m"), lambda: load(tmp_path / "m")):
        with pytest.raises(ModelFileError, match="header"):
            use()
    assert Path(tmp_path, "m").read_bytes() == saved[1]


def test_a_lazy_block_beyond_the_memory_is_refused_before_it_is_computed():
    lazy = LazyTable(DenseTable(np.zeros((1000, 1))), lambda rows: np.zeros((len(rows), 1)), 10**12)
    with pytest.raises(TooLargeError, match="1,000 rows of 1,000,000,000,000 encoded columns"):
        lazy.dense()
