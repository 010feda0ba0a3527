"""Fuzzes the model reader and its rules: python -m bench.fuzz.fuzz_models CORPUS_DIR -max_total_time=600

Needs atheris. An input's first byte says what the rest is: a whole file, or one record of a sound model,
which is given a right CRC so that it reaches the parsers. Nothing but ``Refusal`` may be raised.
"""

import sys
from pathlib import Path

import atheris
import torch  # Imported first, so that it is not instrumented.

with atheris.instrument_imports(include=["pyjvm_torch"]):
    from tests.ptl.support import backported, full, lite, records, scripted, zipped
    from tests.ptl.ways import use_every_way

MODULE = scripted(
    """
    def forward(self, x, scale: float = 2.0, names: Optional[Dict[str, List[int]]] = None):
        for _ in range(3):
            x = torch.dropout(self.linear(x), 0.5, self.training)
        if names is not None and not self.on:
            return torch.linalg.inv(x), {"n": len(names)}
        return x.to(torch.device("cuda")) * scale + torch.tensor([1.0, 2.0]), self.table
    """,
    linear=torch.nn.Linear(2, 2),
    table={"a": 1},
    on=False,
)
ZIPS = [lite(MODULE, _extra_files={"a.txt": "b"}), backported(lite(MODULE), 5), full(MODULE)]
FILES = [*ZIPS, lite(MODULE, _use_flatbuffer=True)]
# Each parsed record, with the other records of its model.
PARTS = [
    (name, named)
    for named in map(records, ZIPS)
    for name in named
    if name.endswith((".pkl", ".py", "version"))
]
WHOLE_FILE = 255


def read(data):
    if data and data[0] < len(PARTS):
        name, named = PARTS[data[0]]
        use_every_way(zipped(named | {name: data[1:]}))
    else:
        use_every_way(data[1:])


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = [bytes([number]) + named[name] for number, (name, named) in enumerate(PARTS)]
    for number, seed in enumerate(seeds + [bytes([WHOLE_FILE]) + file for file in FILES]):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
