"""CSV files as spreadsheets and libraries save them."""

import pytest
import torch

from pyjvm_torch import UsageError
from pyjvm_torch.comparing.data.labels import ClassNames
from pyjvm_torch.comparing.data.opening import open_data
from tests.comparing.support import results_of

ROWS = [[1.5, -2000.25], [0.125, 3.0]]
LABELLED = {
    "plain": "a,b,label\n1.5,-2000.25,1\n0.125,3,0\n",
    "Excel in Germany": "\ufeffa;b;Label\r\n1,5;-2.000,25;1\r\n;;\r\n0,125;3;0\r\n\r\n",
    "a hint and a title": "sep=;\nReadings, March;;\n\na;b;label;\n1,5;-2 000,25;1,0;\n1,25E-01;3;0,0;",
    "quoted": '"label","a","b"\r"1","1,5","\u22122000,25"\r"0","0,125","+3"',
    "thousands": 'a, b, label\n1.5, "-2,000.25", TRUE\n.125, 3., FALSE',
    "tabs": "a, in m\tb\tlabel\n1,5\t-2000,25\t1\n0,125\t3\t0",
    "pandas": ",0,1,label\n0,1.5,-2000.25,1.000e+00\n1,0.125,3.0,0.0\n",
    "empty columns": ";a;;b;label\n;1.5;;-2000.25;1\n;0.125;;3;0",
    "names of classes": "a,b,label\n1.5,-2000.25,Sea_Lion\n0.125,3,cat",
}
UNLABELLED = {
    "no header": "\ufeff1.5,-2000.25\n0.125,3",
    "no header, semicolons": "1,5;-2000,25\n0,125;3",
    "a title": "Readings\nx,y\n1.5,-2000.25\n0.125,3",
    "empty labels": "x,y,label\n1.5,-2000.25,\n0.125,3",
}
AMBIGUOUS = {
    "thousands or decimals": ("a;b\n1.234;5\n2.500;6", ":2: 1.234 could have decimals or thousands"),
    "the same in quotes": ('a,b\n"1,234",5', ":2: 1,234 could have decimals or thousands"),
    "both marks": ("a;b\n1,5;2\n3;2.5", ":3: The column 'b' holds 2.5, and earlier numbers"),
    "bare decimal commas": ("a,b\n1,5,2,5", ":2: It has 4 cells for 2 column.*decimal comma"),
    "a gap": ("1,2\n,3", ":2: Column 1 is empty"),
    "a short row": ("a,b\n1,2\n3", ":3: The column 'b' is empty"),
    "words": ("a,kind\n1,cat", ":2: The column 'kind' holds 'cat'.*named label"),
    "a first row that is no header": ("a,b\nNA,NA\n1,2", ":2: The column 'a' holds 'NA'"),
    "pandas' header": ("0,1,2\n1.5,2.5,3.5", ":1: This row could be a call"),
    "two labels": ("label,a,Label\n1,2,3", "Two columns are named label"),
    "too large": ("1e39,1", "too large for float32"),
    "an unknown class": ("a,label\n1,dog", ":2: 'dog' is none of the model's classes"),
    "only a header": ("a,label\n", "holds no inputs"),
    "empty": ("", "rows of numbers"),
}


def read(tmp_path, text):
    (path := tmp_path / "Réadings.CSV").write_bytes(text.encode())
    return list(open_data(path, None, ClassNames(["cat", "sea lion"])).items)


@pytest.mark.parametrize("name", [*LABELLED, *UNLABELLED])
def test_each_form_gives_the_same_calls(tmp_path, name):
    samples = read(tmp_path, (LABELLED | UNLABELLED)[name])
    assert [each.inputs[0].tolist() for each in samples] == [[row] for row in ROWS]
    assert [each.label for each in samples] == ([1, 0] if name in LABELLED else [None, None])
    assert samples[0].inputs[0].dtype == "float32"


@pytest.mark.parametrize(("text", "message"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)


def test_a_table_is_compared_by_its_lines(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a;b;label\n1,5;2;1\n\n3;-4,5;0\n")
    report = results_of(lambda x: x, torch.abs, path)
    assert report.accuracy == (1, 0.5) and [each.name for each in report.outputs[0].worst] == ["rows.csv:4"]
