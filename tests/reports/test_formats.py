import json
import re
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from typing import get_args
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from delegate_check.engine.gate.decision import Policy, decide
from delegate_check.engine.gate.evidence import Evidence, Gate
from delegate_check.reports.badge import render_badge
from delegate_check.reports.diagram import lay_out
from delegate_check.reports.github import MAX_SUMMARY_BYTES, annotations, report_to_github, summary
from delegate_check.reports.html import render_html
from delegate_check.reports.junit import render_junit
from delegate_check.reports.markdown import render_markdown
from delegate_check.scenarios.verdicts import Reason
from tests.reports.samples import hostile, ordinary, request, row


def tags_of(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_junit_maps_each_result_and_counts_them():
    root = ElementTree.fromstring(render_junit(ordinary()))
    assert {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")} == {
        "a.passes": ["failure"],
        "a.fails": ["failure"],
        "a.blocked": ["skipped"],
        "a.minor": ["skipped"],
        "a.known": ["skipped"],
        "a.known (live)": ["skipped"],
        "a.bug": ["error"],
        "a.gone (line 7)": ["failure"],
    }
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "3", "1", None]
    assert all(one.get("message") and one.get("message") in one.text for one in root.iterfind(".//testcase/*"))


@pytest.mark.parametrize(
    ("result", "strict", "counts"),
    [
        ({"status": "failed", "level": "should"}, False, ["0", "0"]),
        ({"status": "failed", "level": "should"}, True, ["1", "0"]),
        ({"status": "not_run", "reason": "unsupported"}, False, ["0", "1"]),
    ],
)
def test_junit_is_green_exactly_when_the_gate_holds(result, strict, counts):
    rows = [row("a", "passed"), row("b", "passed").model_copy(update=result)]
    root = ElementTree.fromstring(render_junit(Evidence(claims=rows, gate=decide(rows, Policy(strict)).to_gate())))
    assert [root.get("failures"), root.get("errors")] == counts


def test_hostile_text_stays_text():
    assert "window.hit" in ElementTree.fromstring(render_junit(hostile()).encode()).find(".//failure").text
    page = render_html(hostile())
    tags = tags_of(page)
    assert [tag for tag, _ in tags if tag in ("script", "img", "style")] == ["style", "script"]
    assert not any(attributes.get("id") == "hit" or "onerror" in attributes for _, attributes in tags)
    assert not re.search("[\x00\x1b\r\u202e]", page)
    rendered = tags_of(MarkdownIt("commonmark").enable("table").render(render_markdown(hostile())))
    assert not {"script", "img", "a", "b"} & {tag for tag, _ in rendered}


def test_the_page_states_a_verdict_and_what_to_do_about_each_row_that_was_not_run():
    evidence = Evidence(claims=[row(f"a.{reason}", "not_run", reason=reason) for reason in get_args(Reason)])
    page = render_html(evidence)
    assert "Inconclusive: " in page and page.count('class="next') == len(evidence.claims)
    assert all("excuse the claim" in report(evidence) for report in (render_markdown, render_junit))


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ('{"a":[1,{}],"b":"x, {y}: \\"z"}', '{\n  "a": [\n    1,\n    {}\n  ],\n  "b": "x, {y}: \\"z"\n}'),
        ('[{"cut": "sho…', '[\n  {\n    "cut": "sho…'),
        ("[error] one, two", "[error] one, two"),
    ],
)
def test_json_bodies_are_indented_even_if_cut_short(body, shown):
    failure = row("a.fails", "failed", timeline=[request(answered=True, response_body=body)])
    assert f"<pre>{shown}</pre>" in unescape(render_html(Evidence(claims=[failure])))


def test_a_fault_stops_its_arrow_in_the_network():
    diagram = lay_out(ordinary().claims[1].timeline)
    assert [name for _, name in diagram.lanes] == ["main", "second", "network", "multica"]
    main, second, network, backend = diagram.lanes.values()
    arrows = [[arrow and tuple(vars(arrow).values()) for arrow in (one.request, one.reply)] for one in diagram.lines]
    assert [pair for pair in arrows if pair[0]] == [
        [(main, network, True), None],
        [(main, network, True), (main, network, False)],
        [(main, backend, False), (network, backend, True)],
        [(second, backend, False), (second, backend, False)],
    ]


@pytest.mark.parametrize(
    ("code", "status", "color"),
    [(0, "passed", "brightgreen"), (0, "failed", "green"), (1, "passed", "red"), (3, "passed", "lightgrey")],
)
def test_the_badge_shows_counts(code, status, color):
    rows = [row("a", status), row("b", "not_run", reason="needs")]
    badge = json.loads(render_badge(Evidence(claims=rows, gate=Gate(exit_code=code, explanation=""))))
    assert (badge["schemaVersion"], badge["color"]) == (1, color) and badge["message"].endswith("failed, 1 not run")


def test_annotations_say_what_gates_and_point_at_the_baseline(monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd().parent))
    assert [line.split("::")[1] for line in annotations(ordinary(), Policy(), Path("out"))] == [
        "error title=a.fails failed (must)",
        "error title=a.bug error (must)",
        f"error title=a.passes%3A stale,file={Path.cwd().name}/b.yaml,line=3",
        f"error title=a.gone%3A unknown,file={Path.cwd().name}/b.yaml,line=7",
        "warning title=a.minor failed (should)",
    ]


def test_annotations_keep_to_the_limits():
    evidence = hostile()
    evidence.claims += [row(f"a.{number}", "failed", message="x" * number + "%" * 5000) for number in range(30)]
    lines = list(annotations(evidence, Policy(), Path("out")))
    assert len(lines) == 10 and lines[-1].startswith("::error title=And 24 more::")
    for line in lines:
        assert len(line) <= 4096 and re.fullmatch(r"::error title=[^:,\r\n]*::[^\r\n]*", line)
        assert not re.search("%(?!25|0A|3A|2C)", line)


def test_the_step_summary_is_appended_within_its_limit(tmp_path, monkeypatch):
    whole = summary(hostile(), MAX_SUMMARY_BYTES)
    assert "Seen:" in whole and "Seen:" not in summary(hostile(), len(whole.encode()) - 1)
    file = tmp_path / "summary.md"
    file.write_text("x" * (MAX_SUMMARY_BYTES - 500))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(file))
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    report_to_github(ordinary(), Policy(), tmp_path)
    assert file.stat().st_size <= MAX_SUMMARY_BYTES
    assert re.match(r"x+\n# Evidence.*left out", file.read_text(), re.DOTALL)
