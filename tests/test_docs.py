import inspect
import pkgutil
import re

import pytest

from tests.docs import ROOT, run_page

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize(
    "page",
    ["README.md", "guides/model.md", "calling.md", "commands.md", "targets.md", "architecture.md", "int8.md"],
)
def test_the_examples_run(page, tmp_path):
    run_page(page, tmp_path)


def test_the_listed_signatures_are_the_functions_own():
    block = (ROOT / "docs/api.md").read_text("utf-8").partition("```text\n")[2].partition("```")[0]
    for listed in block.split("\n\n"):
        name = listed.partition("(")[0]
        parameters = inspect.signature(pkgutil.resolve_name(f"pyjvm_torch:{name}")).parameters.values()
        signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
        assert " ".join(listed.split()) == f"{name}{signature}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def linked_pages(page):
    files = re.findall(r"\]\((?!https:)([^)#\s]+\.md)", page.read_text(encoding="utf-8"))
    return {(page.parent / file).resolve() for file in files}


def test_every_page_is_within_two_links_of_the_readme():
    near = linked_pages(ROOT / "README.md")
    assert set(ROOT.glob("docs/**/*.md")) - near.union(*map(linked_pages, near)) == set()


def test_the_listed_messages_are_ones_that_we_give():
    files = [*ROOT.glob("pyjvm_torch/**/*.py"), *ROOT.glob("java/**/*.java")]
    source = re.sub(r"""["']\s*\n\s*(\+ |f)?["']""", "", "".join(file.read_text("utf-8") for file in files))
    _, tables = (ROOT / "docs/troubleshooting.md").read_text("utf-8").split("## Installing")
    cells = re.findall(r"^\| (.*?) \|", tables, re.MULTILINE)
    messages = {message for cell in cells for message in re.findall(r"`(.*?)`", cell)}
    assert {message for message in messages if message not in source} == {"Expected IValue type"}
