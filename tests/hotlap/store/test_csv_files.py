import csv
import io
import random

import pytest

from hotlap.store.checkpoints import Checkpoints
from hotlap.store.csv_files import read_csv
from hotlap.store.tables import METRICS, Tables, read_table
from hotlap_core.errors import UserError
from hotlap_core.records import Race

CELLS = ["", "", "1", "2.5", "a note", 'a "quote"', "two\nlines", "a, b", "é", "NA", "null"]


@pytest.mark.parametrize("seed", range(4))
def test_any_table_is_read_as_the_csv_module_reads_it(tmp_path, seed):
    draw, path = random.Random(seed), tmp_path / "table.csv"
    for _ in range(100):
        rows = [draw.choices(CELLS, k=draw.choice([3, 3, 3, 0, 1, 2, 5])) for _ in range(8)]
        ending, text = draw.choice(["\n", "\r\n"]), io.StringIO()
        csv.writer(text, lineterminator=ending).writerows([["a", "b", "c"], *rows])
        path.write_text(text.getvalue(), encoding="utf-8", newline="")
        width = max(3, *map(len, rows))
        table = read_csv(path, ["a"])
        assert table.headings == ["a", "b", "c"] + [""] * (width - 3)
        assert table.rows() == [row + [""] * (width - len(row)) for row in rows if any(row)]
        assert not table.torn


def test_a_table_that_is_cut_off_anywhere_keeps_its_whole_rows(tmp_path):
    text, path = "episode,track,steps\r\n1,meadow,5\r\n2,metro,6\r\n", tmp_path / "table.csv"
    for end in range(text.index("2,") + 1, text.rindex(",")):
        path.write_bytes(text[:end].encode())
        table = read_csv(path, ["episode"])
        assert (table.rows(), table.torn[0][0]) == ([["1", "meadow", "5"]], "2")
        assert not table.can_append


@pytest.mark.parametrize("row", ['2,"a note,6', '2,metro,"6'])
def test_a_quotation_that_never_ends_is_refused_and_swallows_no_rows(tmp_path, row):
    (path := tmp_path / "table.csv").write_text(f"episode,track,steps\n{row}\n3,metro,7\n")
    with pytest.raises(UserError, match="quotation"):
        read_csv(path, ["episode"])


def test_a_run_gains_a_column_that_it_was_stored_without(stored_run):
    before, tables = read_table(stored_run, METRICS), Tables(stored_run, Race)
    tables.cut_back(Checkpoints(stored_run).counters)
    tables.add(METRICS, seconds=1e6, env_steps=1, updates=1, entropy=0.5)
    *kept, added = read_table(stored_run, METRICS)
    assert (kept, added["entropy"]) == ([row | {"entropy": ""} for row in before], "0.5")
