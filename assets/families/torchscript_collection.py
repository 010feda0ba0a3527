"""TorchScript's lists and dicts."""

import torch
from torch import Tensor

from families import Family, Results, family


@family("torchscript_collection_ops")
class TorchScriptCollection(Family):
    def __init__(self):
        super().__init__(x=torch.randn(3))
        self.ints = [3, -1, 4, 1, 4]
        self.floats = [2.5, -0.5, 1.25]
        self.words = ["pear", "apple", "fig"]
        self.flags = [True, False, True]
        self.ages = {"ann": 31, "bo": 7}
        self.names = {2: "two", -5: "minus five"}

    def forward(self) -> Results:
        ints, floats, words, ages, names = self.ints, self.floats, self.words, self.ages, self.names

        edited = ints.copy()
        edited.append(9)
        edited.extend(ints[:2])
        edited.insert(1, 7)
        edited.remove(4)
        edited[0] = -8
        del edited[2]
        edited.reverse()
        popped = edited.pop()
        ordered = floats.copy()
        ordered.sort(reverse=True)

        people = ages.copy()
        people["cy"] = 58
        people.update({"bo": ints[0]})
        default = people.setdefault("di", 40)
        removed = people.pop("ann")
        numerals = names.copy()
        numerals[7] = words[0]
        del numerals[2]

        return {
            "list edited": edited,
            "list pop": popped,
            "list sort": ordered,
            "list len": len(ints),
            "list item": (ints[-2], floats[1], words[2]),
            "list slice": ints[1::2],
            "list +": ints + edited,
            "list *": floats * 2,
            "list ==": (ints == edited, floats == ordered, words == words[:]),
            "list !=": (ints != edited, floats != ordered),
            "list in": (4 in ints, 0.5 in floats, "fig" in words),
            "list index": (ints.index(4), words.index("fig")),
            "list count": (ints.count(4), words.count("fig")),
            "sorted": (sorted(ints), sorted(floats), sorted(words)),
            "min": (min(ints), min(floats)),
            "max": (max(ints), max(floats)),
            "sum": (sum(ints), sum(floats)),
            "any, all": (any(self.flags), all(self.flags)),
            "list of str": list(words[0]),
            "list of tensors": [self.x * weight for weight in floats],
            "list of tuples": [(index, word) for index, word in enumerate(words)],
            "dict edited": people,
            "dict int keys": numerals,
            "dict setdefault": default,
            "dict pop": removed,
            "dict len": (len(ages), len(names)),
            "dict item": (ages["bo"], names[-5]),
            "dict get": (ages.get("bo"), ages.get("nobody"), ages.get("nobody", -1), names.get(2)),
            "dict in": ("ann" in ages, 3 in names),
            "dict keys": (list(ages.keys()), list(names.keys())),
            "dict values": (list(ages.values()), list(names.values())),
            "dict items": list(ages.items()),
        }

    @torch.jit.export
    def floatAt(self, values: list[float], index: int) -> float:
        return values[index]

    @torch.jit.export
    def stack(self, tensors: list[Tensor]) -> Tensor:
        return torch.stack(tensors)

    @torch.jit.export
    def lookUp(self, table: dict[str, list[str]], key: str) -> list[str]:
        return table[key]

    @torch.jit.export
    def signs(self, values: list[int]) -> list[bool]:
        return [value > 0 for value in values]

    @torch.jit.export
    def append(self, values: list[int], value: int = 7) -> list[int]:
        values.append(value)
        return values
