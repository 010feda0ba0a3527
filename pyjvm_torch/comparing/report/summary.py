"""A report in words and tables, which the terminal, Markdown and the HTML page all show."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tqdm import tqdm

from pyjvm_torch.comparing.measures import verdict
from pyjvm_torch.comparing.measures.classes import NO_TAG, Tags
from pyjvm_torch.comparing.measures.measurements import Measurements
from pyjvm_torch.comparing.measures.outputs import Output
from pyjvm_torch.comparing.measures.tallies import Case, Share
from pyjvm_torch.comparing.spelling import option
from pyjvm_torch.parity.layers import Layer
from pyjvm_torch.terminal import aligned, printable

# Tells our reports from files that the user wrote.
MARK = "<!-- pyjvm-torch compare -->"
MOST_CLASS_CHANGES = 10
CAUSES = {"rounding": "rounding", "quantization": "quantisation", "change": "a change"}
_SHOWN = 5
_MOST_OUTPUTS = 20
# Also the starts of mentions and links, which GitHub finds even after a backslash.
_MARKUP, _LINKS = re.compile(r"[\\`*_\[\]<>#|~&$]"), re.compile(r"@|:(?=//)|(?<=www)\.")


class Section(NamedTuple):
    title: str
    sentences: Sequence[str] = ()
    # The first row holds the headings.
    table: Sequence[Sequence[str]] = ()


def headline(report: Measurements) -> str:
    """It gives the measures that the gate judged. Without any, it gives the one that suits the outputs."""
    old, new, gate, calls = report.old.name, report.new.name, report.gate, report.results.calls
    count = f"({calls:,} call{'' if calls == 1 else 's'})"
    if report.refusal:
        return f"{new} refuses an input that {old} takes."
    if not any(each.has_values or each.largest_error for each in report.outputs):
        return f"{new} and {old} give no numbers to compare {count}."
    least = min(report.outputs, key=lambda each: (each.agreement, -each.largest_error))
    accuracy = report.accuracy if gate.max_accuracy_drop is not None else None
    by_agreement = gate.min_agreement is not None or not (gate.judges_values or accuracy)
    # A share would make vectors that are merely close look the same, or wholly different.
    is_vague = by_agreement and least.within_tolerance < 1 and (least.is_guess or not least.classes)
    measures = []
    if by_agreement and not is_vague:
        measures.append(f"on {percent(least.agreement)}")
    elif gate.min_agreement is not None:
        share = least.classes.same_class if least.classes and least.is_judged_by_class else None
        measures.append(
            f"in the place of the largest value in {_count(share)} rows"
            if share
            else f"within tolerance on {_count(least.matches)} calls"
        )
    says_all = bool(measures) and not report.largest_error
    if report.cosine is not None and (gate.min_cosine is not None or is_vague) and not says_all:
        measures.append(f"to a cosine of {_rounded_down(report.cosine)}")
    if (gate.max_error is not None and not says_all) or not (measures or accuracy):
        measures.append(f"to an error of {report.largest_error:.3g}")
    sentences = [f"{new} agrees with {old} {', and '.join(measures)}"] if measures else []
    if accuracy:
        sentences.append(
            f"{new} has an accuracy of {percent(accuracy.new)}, and {old} of {percent(accuracy.old)}"
        )
    return f"{'. '.join(sentences)} {count}."


def sections(report: Measurements) -> dict[str, Section]:
    found = {
        "results": _results(report),
        "worst": Section("Worst inputs", table=_worst(report)),
        "layers": _layers(report),
        "changes": _changes(report),
        "cost": _cost(report),
    }
    return {key: each for key, each in found.items() if each.sentences or len(each.table) > 1}


def as_text(report: Measurements) -> str:
    lines = [one_line(headline(report))]
    for section in sections(report).values():
        table = aligned([list(map(one_line, row)) for row in section.table])
        lines += ["", section.title, *(f"  {line}" for line in [*map(one_line, section.sentences), *table])]
    failures = [f"FAILED: {each}" for each in verdict.failures(report)]
    return "\n".join([*lines, "", *failures] if failures else lines)


def as_markdown(report: Measurements) -> str:
    def escaped(text: str) -> str:
        return _LINKS.sub("\\g<0>\u200b", _MARKUP.sub(r"\\\g<0>", one_line(text)))

    blocks = [MARK, f"### {escaped(headline(report))}"]
    blocks += [f"**Failed:** {escaped(each)}" for each in verdict.failures(report)]
    for section in sections(report).values():
        rows = [list(map(escaped, row)) for row in section.table]
        rows[1:1] = [["---"] * len(rows[0])] if rows else []
        blocks += [f"#### {section.title}", "\n".join(f"- {escaped(each)}" for each in section.sentences)]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join(filter(None, blocks)) + "\n"


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def percent(share: float | None) -> str:
    """Rounded down, so that 100% means all."""
    return "-" if share is None else f"{math.floor(round(share * 1000, 6)) / 10:g}%"


def _rounded_down(cosine: float) -> str:
    return f"{math.floor(round(cosine * 1e6, 6)) / 1e6:g}"


def worst_cases(report: Measurements, count: int) -> list[tuple[Case, Output]]:
    cases = [(case, output) for output in report.outputs for case in output.worst]
    return sorted(cases, key=lambda pair: pair[0], reverse=True)[:count]


def class_change(report: Measurements, output: Output, classes: tuple[int, int]) -> str:
    return " to ".join(_class_name(report, output, each) for each in classes)


def class_table(report: Measurements, output: Output) -> list[list[str]]:
    changes = output.classes.changes.most_common(MOST_CLASS_CHANGES) if output.classes else []
    rows = [
        [*(_class_name(report, output, each) for each in classes), f"{count:,}"] for classes, count in changes
    ]
    return [["old top class", "new top class", "times"], *rows]


def layer_table(layers: Sequence[Layer], heading: str = "layer") -> list[list[str]]:
    rows = [[each.name, f"{each.error * 100:.3g}%", CAUSES[each.cause]] for each in layers]
    return [[heading, "error", "cause"], *rows]


def _class_name(report: Measurements, output: Output, number: int) -> str:
    count = output.classes and output.classes.class_count
    if number < 0:
        return str(number) if not count else "none" if number == NO_TAG else "NaN"
    names = report.results.class_names if output.has_names or not count else []
    return f"{names[number]} ({number})" if number < len(names) else str(number)


def _results(report: Measurements) -> Section:
    old, new = report.old, report.new
    sentences = [
        f"Both ran on {old.runs_on}."
        if old.runs_on == new.runs_on
        else f"The old model ran on {old.runs_on}, and the new one on {new.runs_on}."
    ]
    sentences += report.data_notes
    if accuracy := report.accuracy:
        labelled = [each for each in report.outputs if each.has_labels]
        doubt = "" if labelled[0].follows_labels else " Neither is clearly better than chance."
        sentences.append(f"Accuracy was {percent(accuracy.old)}, and is now {percent(accuracy.new)}.{doubt}")
    elif unused := report.results.unused_labels:
        sentences.append(unused)
    outputs = report.outputs
    if len(outputs) > _MOST_OUTPUTS:
        sentences.append(f"These are the {_MOST_OUTPUTS} of {len(outputs)} outputs that agree least.")
        outputs = sorted(outputs, key=lambda each: each.agreement)[:_MOST_OUTPUTS]
    sentences += [remark for each in outputs for remark in _remarks(each)]
    headings = ["output", "same top class", f"top-{report.results.top_k} overlap", "within tolerance"]
    rows = [
        [
            each.name,
            _count(each.classes.same_class) if each.classes else "-",
            percent(each.classes.overlap.value) if each.classes else "-",
            _count(each.matches),
            "-" if each.cosine is None else _rounded_down(each.cosine),
            f"{each.largest_error:.3g}",
        ]
        for each in outputs
    ]
    return Section(
        "Results", sentences, [[*headings, "lowest cosine", "largest error"], *rows] if rows else []
    )


def _remarks(output: Output) -> Iterator[str]:
    if output.classes and output.is_guess and output.within_tolerance < 1 and output.matches.whole:
        counts = "count, since the values are close" if output.is_judged_by_class else "do not count"
        yield f"Without {option('class_axis')}, the classes of {output.name} are a guess. They {counts}."
    if isinstance(output.classes, Tags):
        yield f"{output.name} is read as multi-label: a row counts only if all of its tags are the same."
    if output.only_nan:
        yield f"{output.name} is NaN from both models on {output.only_nan:,} call(s), which are left out."


def _count(share: Share) -> str:
    return f"{share.part:,.0f} of {share.whole:,}" if share.whole else "-"


def _worst(report: Measurements) -> list[list[str]]:
    rows = [
        [
            case.name,
            output.name,
            f"{case.largest_error:.3g}",
            class_change(report, output, case.classes) if case.classes else "-",
        ]
        for case, output in worst_cases(report, _SHOWN)
    ]
    return [["input", "output", "largest error", "top class"], *rows]


def _layers(report: Measurements) -> Section:
    first, layers = report.first_drifting_layer, report.layers
    if not first:
        nothing = ["No layer drifts by more than rounding."] if layers.found else []
        return Section("Where they part", [*nothing, layers.note])
    moved = sorted((each for each in layers.found if each.cause != "rounding"), key=lambda each: -each.error)
    sentences = [f"The first to drift is {first.name}. {first}", layers.note]
    return Section("Where they part", sentences, layer_table(moved[:_SHOWN], "largest drifts"))


def _changes(report: Measurements) -> Section:
    def sentences() -> Iterator[str]:
        for change in sorted(report.changes, key=lambda each: not each.breaks):
            yield ("Breaks the app: " if change.breaks else "") + change.text

    is_eager = report.cost.file_size is None
    nothing = "Nothing in the results. The rest needs two files." if is_eager else "Nothing."
    return Section("What the app must change", list(sentences()) or [nothing])


def _cost(report: Measurements) -> Section:
    def amount(name: str, value: float) -> str:
        return f"{value * 1000:.3g} ms" if name.endswith("time") else str(tqdm.format_sizeof(value, "B"))

    rows = [
        [name.replace("_", " "), amount(name, pair.old), amount(name, pair.new), f"{pair.ratio:.2f}x"]
        for name, pair in report.cost._asdict().items()
        if pair
    ]
    return Section("Cost on this desktop, not on a phone", table=[["", "old", "new", "new / old"], *rows])
