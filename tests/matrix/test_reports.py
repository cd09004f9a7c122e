import re
import unicodedata
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

HEADERS = ["验收主张", "失败面", "语义 Owner", "直接证据", "负向案例", "当前结果"]
NASTY = "a|b \\| <script>x</script> `<i>|` [l](http://h) \x1b[2J\u202e\r\n::error::y\n# z"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def columns(text):
    return sum(2 if unicodedata.east_asian_width(character) in "WFA" else 1 for character in text)


@pytest.mark.parametrize("width", [24, 41, 80, 151, 200])
def test_chinese_text_lines_up(matrix, evidence, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    row = {"claim": "重复派发不会产生第二个工单，即使 reply 丢失。" * 3, "owner": "委派服务", "claims": "a.x"}
    decided = matrix(
        [row, {"not_run": "未授权"}], evidence("a.x failed"), headers=HEADERS, results=["通过", "失败", "未运行"]
    )
    table = [line for line in decided.output.splitlines() if line[:1] in ("|", "+")]
    frame = {at for at, character in enumerate(table[0]) if character == "+"}
    assert {columns(line) for line in table} == {width}
    assert all({columns(line[: bar.start()]) for bar in re.finditer(r"[|+]", line)} == frame for line in table)
    assert "".join(table).count("丢") == 3


def test_text_stays_text(matrix, evidence):
    row = dict.fromkeys(("claim", "failure", "owner", "negative_case", "broken_by", "not_run"), NASTY)
    given = evidence(("a.x not_run needs", {"message": NASTY, "subject": NASTY}))
    decided = matrix([row | {"claims": "a.x"}], given, title=NASTY, headers=[NASTY] * 6, results=[NASTY] * 3)
    rendered = Page(MarkdownIt("commonmark").enable("table").render(decided.read("md")))
    assert (rendered.tags.count("tr"), rendered.tags.count("td"), rendered.tags.count("h2")) == (2, 6, 1)
    assert "a" not in rendered.tags and "h1" not in rendered.tags
    for page in (rendered, Page(decided.read("html"))):
        assert not {"script", "i"} & set(page.tags) and "a|b \\| <script>x</script>" in page.text
    assert not re.search("[\x1b\r\u202e]", decided.output + decided.read("md") + decided.read("html"))
    assert not re.search(r"^\s*::", decided.output, re.MULTILINE)
    assert decided.rows[0]["claim"] == NASTY


def test_a_pass_says_what_it_left_out_and_what_stood_in(matrix, evidence):
    row = {"left_out": ["a crash"], "unjudged": {"a race": 2}, "refusals": ["It tried to write /etc/x."]}
    subject = {"subject": "s:one", "substitutions": ["Ours stood in."], "confinement": {"allow_connect": ["db:5432"]}}
    markdown = matrix([{"claims": "a.x"}], evidence(("a.x passed", row), subjects=[subject])).read("md")
    for text in (
        "passed in E1",
        "a crash",
        "(2): a race",
        "write /etc/x",
        "Ours stood in.",
        "--allow-connect db:5432",
    ):
        assert text in markdown


@pytest.mark.parametrize("name", ["matrix.md", "matrix.html", "matrix.json"])
def test_only_our_own_files_are_replaced(matrix, tmp_path, name):
    assert [matrix([{"not_run": "Later."}]).code for _ in range(2)] == [0, 0]
    (tmp_path / "out" / name).write_text("Mine.")
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    decided = matrix([{"not_run": "Never."}])
    assert decided.code == 2 and name in decided.output
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_a_document_into_which_the_table_was_pasted_is_the_users(matrix, tmp_path):
    written, file = matrix([{"not_run": "Later."}]).read("md"), tmp_path / "out/matrix.md"
    file.write_text(written, newline="\r\n")
    assert matrix([{"not_run": "Later."}]).code == 0
    file.write_text(f"# My design\n\n{written}")
    assert matrix([{"not_run": "Later."}]).code == 2 and file.read_text().startswith("# My design")
