import torch
from models import LABELS, Tagger

from pyjvm_torch import jclass


def test_the_app_labels_rows_as_python_does(pyjvm_load):
    readings = torch.rand(50, 4, generator=torch.Generator().manual_seed(0))
    scores, best = Tagger()(readings)
    expected = [
        LABELS[index] if row[index] >= 0.6 else "unsure" for row, index in zip(scores, best, strict=True)
    ]

    result = pyjvm_load("tagger.ptl").forward(readings)
    decoder = jclass("com.example.tagger.Decoder")(0.6)

    assert list(decoder.decode(result.java)) == expected
