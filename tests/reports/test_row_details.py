"""What the terminal, evidence.md and the page say of variants, refusals, substitutions and live rows."""

from datetime import date
from html import unescape
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from delegate_check.engine.gate.decision import decide
from delegate_check.engine.gate.evidence import FileCoverage, read_evidence
from delegate_check.engine.verdicts.rows import LiveRun
from delegate_check.reports.html import render_html
from delegate_check.reports.markdown import render_markdown
from delegate_check.reports.terminal import Terminal
from tests.reports.samples import REFUSAL, SUBSTITUTION, detailed, ordinary, variant

STORED = sorted((Path(__file__).parents[1] / "compatibility").rglob("evidence.json"))


@pytest.fixture
def printed(capsys):
    def report(evidence):
        Terminal().report(evidence, Path("out"))
        return capsys.readouterr().out

    return report


def markdown(evidence):
    return unescape(MarkdownIt("commonmark").enable("table").render(render_markdown(evidence)))


@pytest.fixture(params=["terminal", "markdown", "page"])
def report(request, printed):
    return {"terminal": printed, "markdown": markdown, "page": lambda one: unescape(render_html(one))}[request.param]


def test_a_refusal_is_named_once_and_its_rows_are_counted(report):
    evidence = detailed()
    text = report(evidence)
    assert text.count(REFUSAL) == 1 and "It touched 31 claims, of which 1 passed in spite of it." in text
    assert "n spite of refusal 1" in text or 'In spite of <a href="#refusal-1">' in text
    assert "The gap is ours" not in text and evidence == detailed()


def test_rows_that_one_refusal_stopped_have_one_story(printed):
    assert printed(detailed()).count("NOT RUN (UNSUPPORTED)") == markdown(detailed()).count("<h3>Not run") == 1


def test_every_report_says_what_the_results_rest_on(report):
    text = report(detailed())
    assert SUBSTITUTION in text and "This kernel has no Landlock." in text and "--pass-env ACME_MODE" in text
    assert "3 answers went unjudged" in text and "a step changed the work" in text


def test_the_terminal_groups_the_other_failing_variants_in_a_few_lines(printed):
    evidence = detailed()
    assert [line for line in printed(evidence).splitlines() if line.startswith("Also")] == [
        "Also failed: renamed; moved. Two work items.",
        "Also failed: deleted. It hangs.",
        "Also not run (blocked): busy. Blocked by b.other.",
    ]
    evidence.claims[2].variants += [variant(f"v{n}", "failed", message=f"Flaw {n}.") for n in range(50)]
    assert printed(evidence).count("Also ") == 5 and "And 48 more that did not pass" in printed(evidence)
    assert all(f"Flaw {n}." in text for text in (markdown(evidence), render_html(evidence)) for n in range(50))


def test_a_sweep_names_each_fault_and_each_request_once():
    for text in (markdown(detailed()), render_html(detailed())):
        assert text.count("the reply is lost") == text.count("GET /api/issues/57<") == text.count("commit 2") == 1


def test_markdown_folds_deselected_rows_and_names_an_excused_failure():
    text = markdown(detailed())
    assert "20 not run (deselected)" in text and "c.skipped" not in text
    assert "1 needs a hook or an option, 30 were stopped by the confinement, 20 were deselected" in text
    assert "excused by the baseline: <code>a.known</code>" in markdown(ordinary())


def test_claims_that_an_interruption_left_are_not_called_deselected(report):
    evidence = detailed()
    for one in evidence.claims[-5:]:
        one.message = "The run was interrupted before this claim was judged."
    text = report(evidence).replace("</span>", "")
    assert "15 not run (deselected)" in text and "5 not run (interrupted)" in text


def test_coverage_says_what_it_left_out(report):
    evidence = detailed()
    evidence.coverage = [FileCoverage(file="acme.py", statements=3, inherits=["BaseExecutor"])]
    assert all(words in report(evidence) for words in ("all 3 statements", "BaseExecutor", "20 deselected claims"))


def test_live_rows_give_their_server_and_date_and_no_fake(report):
    evidence = detailed()
    live = {"against": "live", "live": LiveRun(server="https://multica.example", date=date(2026, 3, 1))}
    evidence.claims = [one.model_copy(update=live) for one in evidence.claims[:3]]
    text = report(evidence)
    assert "fake" not in text and "live at https://multica.example on 2026-03-01" in text


@pytest.mark.parametrize("file", STORED, ids=lambda file: file.parent.name)
def test_evidence_of_earlier_releases_renders(report, file):
    evidence = read_evidence(file)
    evidence.gate = evidence.gate or decide(evidence.claims).to_gate()
    text = report(evidence)
    assert all(row.id in text for row in evidence.claims if row.reason != "deselected")
