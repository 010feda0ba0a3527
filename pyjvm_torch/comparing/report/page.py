"""A report as one HTML page that needs no other file, no network and no script."""

from __future__ import annotations

from pathlib import Path

import jinja2

from pyjvm_torch.comparing.measures import verdict
from pyjvm_torch.comparing.measures.measurements import Measurements
from pyjvm_torch.comparing.measures.tallies import WORST
from pyjvm_torch.comparing.report import charts, summary
from pyjvm_torch.comparing.report.pictures import picture_of

_MOST_OUTPUTS = 4


def as_html(report: Measurements) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: summary.one_line(value) if type(value) is str else value,
    )
    outputs = sorted(report.outputs, key=lambda each: (each.agreement, -each.largest_error))[:_MOST_OUTPUTS]
    names = report.results.class_names
    return templates.get_template("page.html.jinja").render(
        report=report,
        summary=summary,
        charts=charts,
        failures=list(verdict.failures(report)),
        sections=summary.sections(report),
        outputs=outputs,
        decided=[each for each in report.decided if each.output in (None, *outputs)],
        worst=[(each, picture_of(each.case, names)) for each in summary.worst_cases(report, WORST)],
    )
