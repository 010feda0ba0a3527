"""TorchScript's own numbers and strings, on values for which it means what Python means."""

import math

import torch

from families import Family, Results, family


@family("torchscript_builtin_ops")
class TorchScriptBuiltin(Family):
    def __init__(self):
        super().__init__()
        self.i, self.j = -17, 5
        self.x, self.y = 2.75, -0.4
        self.yes, self.no = True, False
        self.text, self.word = "  the Lite interpreter, the end ", "the"
        self.calls = 0

    def forward(self) -> Results:
        i, j, x, y, yes, no, text, word = (
            self.i,
            self.j,
            self.x,
            self.y,
            self.yes,
            self.no,
            self.text,
            self.word,
        )
        # A tuple holds one operator's results for int with int, float with float, and the two mixtures.
        return {
            "+": (i + j, x + y, i + y, x + j),
            "-": (i - j, x - y, i - y, x - j),
            "*": (i * j, x * y, i * y, x * j),
            "/": (i / j, x / y, i / y, x / j),
            "//": (i // j, x // y, i // y, x // j),
            "%": (i % j, x % y, i % y, x % j),
            "==": (i == j, x == y, i == y, x == j),
            "!=": (i != j, x != y, i != y, x != j),
            "<": (i < j, x < y, i < y, x < j),
            "<=": (i <= j, x <= y, i <= y, x <= j),
            ">": (i > j, x > y, i > y, x > j),
            ">=": (i >= j, x >= y, i >= y, x >= j),
            "**": (x**y, j**y, x**j),
            "min": (min(i, j), min(x, y)),
            "max": (max(i, j), max(x, y)),
            "neg": (-i, -x),
            "abs": (abs(i), abs(y)),
            "divmod": divmod(i, j),
            "bits": (i & j, i | j, i ^ j, j << j, i >> 2),
            "logic": (yes & no, yes | no, yes ^ no, not no, yes == no, yes != no),
            "int": (int(x), int(yes), int(str(i))),
            "float": (float(i), float(yes), float(str(j))),
            "bool": (bool(i), bool(y)),
            "floor": math.floor(y),
            "ceil": math.ceil(x),
            "sqrt": (math.sqrt(j), math.sqrt(x)),
            "exp": math.exp(y),
            "log": (math.log(j), math.log(x), math.log10(x), math.log1p(y)),
            "trigonometry": (math.sin(x), math.cos(x), math.tan(x), math.tanh(y), math.atan2(x, y)),
            "erf": math.erf(y),
            "hex, oct, bin": (hex(i), oct(j), bin(j)),
            "chr, ord": (chr(60 + j), ord(word[1])),
            "format": f"{word} {i} {yes}",
            "str +": word + text,
            "str len": len(text),
            "str slice": text[2:9],
            "str compare": (word == text, word != text, word < text, word > text),
            "str in": word in text,
            "upper": text.upper(),
            "lower": text.lower(),
            "capitalize": word.capitalize(),
            "title": text.title(),
            "swapcase": text.swapcase(),
            "strip": (text.strip(), text.lstrip(), text.rstrip()),
            "justify": (word.ljust(j, "."), word.rjust(j, "."), word.center(j, "."), word.zfill(j)),
            "find": (text.find(word), text.rfind(word), text.index(word), text.rindex(word)),
            "count": text.count(word),
            "startswith": word.startswith("th"),
            "endswith": word.endswith("th"),
            "replace": text.replace(word, "a"),
            "split": text.split(","),
            "rsplit": text.rsplit(" ", 2),
            "partition": (text.partition(word), text.rpartition(word)),
            "join": word.join(["<", text, ">"]),
            "classes": (word.isalpha(), word.isdigit(), word.isalnum(), word.isspace()),
            "case": (word.islower(), word.isupper(), word.istitle()),
        }

    @torch.jit.export
    def countCalls(self) -> int:
        self.calls += 1
        return self.calls

    @torch.jit.export
    def requirePositive(self, number: int) -> int:
        if number <= 0:
            raise ValueError("not positive")
        return number
