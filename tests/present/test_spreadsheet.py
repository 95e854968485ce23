import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.present.spreadsheet import spreadsheet_csv


def cells(rows, delimiter=","):
    text = spreadsheet_csv(rows).decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def test_accents_and_figures_are_kept():
    written = spreadsheet_csv([["Zoë, 王", -1.5, 7, None, 'a "b"']])
    assert written == '\ufeff"Zoë, 王",-1.5,7,,"a ""b"""\r\n'.encode()


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "＝1", "007", "1e5", "3-4", "1/2", "1" * 12]
)
def test_what_a_spreadsheet_would_change_is_marked_as_text(name):
    assert cells([[name]]) == [[f"'{name}"]]


@pytest.mark.parametrize("name", ["Anne-Marie", "a@b.edu", "20231234", "0", "O'Neil", "1st"])
def test_other_names_are_left_alone(name):
    assert cells([[name]]) == [[name]]


@given(st.lists(st.text('=+-@;,"\t\r\n a\udc80', max_size=6), min_size=2, max_size=4))
def test_no_text_begins_a_formula_or_a_row(row):
    assert [len(read) for read in cells([row])] == [len(row)]
    for delimiter in ",;\t":
        [read] = cells([row], delimiter)
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in read)
