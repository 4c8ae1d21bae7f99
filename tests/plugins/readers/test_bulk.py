"""A large text file is read by Arrow, and must read as it does row by row."""

import numpy as np
import pytest

from spanfuse.api import DataError
from spanfuse.io.sources import cells as cell_parsing
from spanfuse_plugins.readers import delimited
from test_readers import read

HEADER = "id,size,count,site,label"
ROWS = [f"s{at},{at * 0.37 - 9:.2f},{at % 7:02d},{'uvw'[at % 3]},{'ab'[at % 2]}" for at in range(60)]


def table(*changed, at=40, above=(), below=(), end="\n", change=str):
    lines = [HEADER, *ROWS[:at], *changed, *ROWS[at:]]
    return end.join([*above, *map(change, lines), *below]) + end


def european(line):
    return line.replace(",", ";").replace(".", ",")


IN_BULK = {
    "plain": table(),
    "windows": "\ufeff" + table(end="\r\n"),
    "no last line break": table().rstrip(),
    "blank lines below": table(below=["", ""]),
    "title and comment": table(above=["# made by a script", "Results", ""]),
    "blank line": table(""),
    "lone return": table("t,1,3,u,a\rv,2,3,u,b"),
    "gaps": table("t,,NA,,a", "u,?,#N/A,NA,b"),
    "empty row": table(",,,,"),
    "odd numbers": table("t,+5,1e3,u,a", "u,inf,-nan,u,a", "v,.5,1e999,u,a", "w,-0.0,7.,u,a"),
    "no numbers": table("t,0x1f,1_000,u,a", "u,1e,1d2,u,a"),
    "stray word": table("t,<0.01,3,u,a"),
    "percentage": table("t,5%,3,u,a"),
    "padded": table("t, 1.5 ,3, u\xa0,a"),
    "quoted": table('"t","1.5",3,"u, or ""v""",""'),
    "thousands": table('t,"1,234.5",3,u,a'),
    "comma in a word": table('t,1.5,3,"1,3-diol",a'),
    "decimal commas": table(change=european),
    "late decimal comma": table(change=lambda line: european(line).replace(",", "")) + "t;1,5;3;u;a\n",
    "tabs": table(change=lambda line: line.replace(",", "\t")),
    "accents": table("t,1,3,e\u0301,\xe9"),
    "latin": table("t,1,3,\xe9t\xe9,a").encode("windows-1252"),
    "utf-16": table("t,1,3,\xe9t\xe9,a").encode("utf-16"),
    "totals": table(below=["Total,12,13,,"]),
    "only numbers": table(change=lambda line: ",".join(line.split(",")[1:3])),
}
ROW_BY_ROW = {
    "comment": table("# a remark, with, as, many, cells"),
    "short row": table("t,1,3"),
    "long row": table("t,1,3,u,a,b"),
    "note below": table(below=["Source: a lab"]),
    "line break in a cell": table('t,1,3,"u\nv",a'),
    "text after a quote": table('t,1,3,"u"v,a'),
    "space before a quote": table('t,1,3, "u",a'),
    "unclosed quote": table(below=['t,1,3,u,"a']),
    "lone return on top": table("t,1,3,u,a\rv,2,3,u,b", at=1),
    "inch marks": table('t,1,3,"u,a', at=1, change=lambda line: line.replace(",", "\t")),
    "spaces": table(change=lambda line: line.replace(",", " ")),
}


@pytest.fixture
def both_ways(tmp_path, monkeypatch):
    """Asserts that they agree, and gives whether Arrow read the file."""
    path, blocks, in_bulk = tmp_path / "t.csv", [], cell_parsing._in_bulk
    monkeypatch.setattr(cell_parsing, "_in_bulk", lambda *given: blocks.append(in_bulk(*given)) or blocks[-1])
    monkeypatch.setattr(cell_parsing, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(cell_parsing, "_BLOCK_BYTES_PER_COLUMN", 0)

    def outcome(top_bytes, dialect):
        monkeypatch.setattr(delimited, "_TOP_BYTES", top_bytes)
        try:
            sheet, notes = read(path, **dialect)
        except DataError as error:
            return str(error)
        cells, rows = sheet.cells, range(len(sheet))
        texts = [[cells.row(at) for at in rows], [sheet.column(name) for name in sheet.names]]
        return sheet.names, cells.numbers, cells.gaps, texts, list(map(sheet.where, rows)), notes

    def compared(content, **dialect):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        np.testing.assert_equal(outcome(300, dialect), outcome(10**6, dialect))
        return any(blocks)

    return compared


@pytest.mark.parametrize("name", IN_BULK)
def test_a_regular_file_reads_the_same_in_bulk(both_ways, name):
    assert both_ways(IN_BULK[name])


@pytest.mark.parametrize("name", ROW_BY_ROW)
def test_any_other_is_read_or_refused_row_by_row(both_ways, name):
    assert not both_ways(ROW_BY_ROW[name])


@pytest.mark.parametrize(
    "dialect", [{"missing": ["-999", "none"]}, {"decimal": ","}, {"skipped": {"": [range(3, 5)]}}]
)
def test_what_the_user_says_holds_in_bulk(both_ways, dialect):
    assert both_ways(table("t,-999.0,1.000,none,a", "u,none,-999,u,a"), **dialect)


def test_a_line_can_be_skipped_far_down(both_ways):
    assert not both_ways(table("t,1,3,u,a"), skipped={"": [range(42, 43)]})
