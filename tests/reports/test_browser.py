"""evidence.html in a real Chromium. .ci/reports.sh installs what these need."""

import shutil

import pytest

from delegate_check.engine.gate.evidence import FileCoverage, Objection, Provenance
from delegate_check.reports.html import render_html
from tests.reports.samples import REFUSAL, SUBSTITUTION, detailed, hostile, ordinary, row

CONTRAST = """selector => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const light = (color) => {
    canvas.fillStyle = color;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => (value / 255) ** 2.2);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return Math.min(...[...document.querySelectorAll(selector)].map((element) => {
    let under = element;
    while (getComputedStyle(under).backgroundColor === "rgba(0, 0, 0, 0)") under = under.parentElement;
    const ratio = light(getComputedStyle(element).color) / light(getComputedStyle(under).backgroundColor);
    return Math.max(ratio, 1 / ratio);
  }));
}"""
WHITE = "rgb(255, 255, 255)"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api", reason="needs playwright").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Also holds every page to making no request and logging no error."""
    surprises, pages = [], []

    def open_page(evidence, **options):
        file = tmp_path / "evidence.html"
        file.write_text(render_html(evidence), encoding="utf-8")
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("request", lambda request: request.url == file.as_uri() or surprises.append(request.url))
        page.on("console", lambda message: surprises.append(message.text))
        page.on("pageerror", lambda error: surprises.append(str(error)))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not surprises


def shown(page):
    return page.locator(".id:visible").all_inner_texts()


def is_in_view(page, selector):
    """Its first line is on the screen, and nothing covers it."""
    return page.locator(selector).first.evaluate("""element => {
      const { left, top } = element.getClientRects()[0];
      return element.contains(document.elementFromPoint(left + 4, top + 4));
    }""")


def focused(page):
    return page.evaluate("document.activeElement.getAttribute('href') ?? document.activeElement.id")


def compared():
    """Two subjects, so that there is a grid and the filter bar is at its widest."""
    evidence = detailed()
    evidence.claims += [one.model_copy(update={"subject": "rival:client"}) for one in evidence.claims]
    evidence.claims.append(row("a.sweep", "passed", subject="rival:client", against="loopback"))
    return evidence


def background(page):
    return page.evaluate("getComputedStyle(document.body).backgroundColor")


@pytest.mark.parametrize("width", [380, 1280])
def test_hostile_text_in_every_field_stays_text_and_inside_the_page(show, width):
    page = show(hostile(), viewport={"width": width, "height": 800}, bypass_csp=True)
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    assert page.evaluate("[window.hit, document.scripts.length, document.images.length]") == [None, 1, 0]
    assert page.locator("#hit").count() == 0 and "<script>window.hit=1</script>" in page.inner_text(".subject h2")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_filters_and_search_combine_and_a_link_undoes_them(show):
    page = show(ordinary())
    page.click("label:has-text('Failed')")
    assert shown(page) == ["a.passes", "a.fails", "a.minor", "a.known"]
    page.select_option("#level", "must")
    page.fill("#search", "NEEDLE two")
    assert shown(page) == ["a.fails"] and page.inner_text("#shown") == "1 of 7 shown"
    page.fill("#search", "")
    page.click("label:has-text('Not run')")
    page.select_option("#against", "simulated")
    assert shown(page) == ["a.blocked"]
    page.click("[data-claim='a.blocked'] td a")
    assert len(shown(page)) == 7 and page.is_visible(".linked .diagram")
    assert page.url.endswith("#acme:adapter/a.fails") and page.inner_text(".linked .whose") == "acme:adapter"
    for step in (page.go_back, page.reload):
        step()
        assert shown(page) == ["a.blocked"] and page.input_value("#against") == "simulated"


def test_the_grid_has_a_cell_for_each_row_and_follows_the_filters(show):
    evidence = ordinary()
    evidence.claims += [row("a.fails", "passed", subject="rival 2:client", command="delegate-check run")]
    page = show(evidence)
    assert page.locator("#grid a").count() == 8
    page.select_option("#subject", "rival 2:client")
    assert shown(page) == ["a.fails"] and page.locator("#grid a:visible").count() == 1
    page.click("#grid a:visible")
    assert page.inner_text(".linked .whose") == "rival 2:client"
    page.select_option("#subject", "")
    for words, count in {"rival": 1, "copy": 0, "repeat": 0}.items():
        page.fill("#search", words)
        assert len(shown(page)) == count


def test_a_diagram_fits_a_phone(show):
    page = show(ordinary(), viewport={"width": 390, "height": 800})
    page.goto(f"{page.url}#a.fails")
    boxes = [part.bounding_box() for part in page.locator(".linked :is(.lane b, .label, .event, .arrow)").all()]
    assert len(boxes) > 10 and all(0 <= box["x"] <= 390 - box["width"] for box in boxes)


def test_the_keyboard_reaches_a_request_and_the_replay_command(show):
    page = show(ordinary(), permissions=["clipboard-read", "clipboard-write"])
    page.keyboard.press("/")
    page.keyboard.type("needle")
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.is_visible("pre:has-text('the needle')") and page.is_visible(".crash")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("navigator.clipboard.readText()") == "delegate-check replay replays/a.fails.yaml"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_themes_are_legible_and_can_be_switched(show, scheme):
    page = show(ordinary(), color_scheme=scheme)
    assert (background(page) == WHITE) == (scheme == "light")
    assert page.evaluate(CONTRAST, ".result, .dim, .fault, mark, .event, a, td") >= 4.5
    page.click("#theme")
    assert (background(page) == WHITE) == (scheme == "dark")


def test_a_print_is_light_and_has_the_diagrams(show):
    page = show(ordinary(), color_scheme="dark")
    page.evaluate("addEventListener('beforeprint', () => (window.closedInPrint = all('.story:not([open])').length))")
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("window.closedInPrint") == 0 and not page.is_visible(".diagram")
    page.emulate_media(media="print")
    assert background(page) == WHITE and not page.is_visible("#search")


def test_it_reads_without_javascript(show):
    page = show(ordinary(), java_script_enabled=False)
    assert len(shown(page)) == 7 and not page.is_visible("#search")
    page.click("[data-claim='a.fails'] .story > summary")
    assert page.is_visible(".diagram")


@pytest.mark.parametrize("width", [390, 1280])
def test_the_title_and_the_first_screen_give_the_gate_and_then_what_was_tested(show, width):
    evidence = detailed()
    evidence.claims.append(row("a.other", "passed", subject="bare:one", command="delegate-check run bare.py:one"))
    evidence.subjects.append(Provenance(subject="bare:one"))
    page = show(evidence, viewport={"width": width, "height": 800})
    for text in (page.title(), page.inner_text(".verdict")):
        assert text.startswith("The gate fails") and "src/acme.py, acme-agents 1.4, commit 0123456789 (dirty)" in text
        assert "bare.py, package unknown (no pyproject.toml" in text and "commit unknown (git found none" in text
    assert is_in_view(page, ".identity:has-text('bare.py')") and is_in_view(page, f"text={SUBSTITUTION}")


def test_the_failed_filter_has_all_that_fails_the_gate_and_an_excused_failure_is_named(show):
    evidence = ordinary()
    evidence.gate.objections.append(Objection(kind="regressed", claim="a.blocked", subject="acme:adapter", message="."))
    page = show(evidence)
    assert page.inner_text(".verdict p:has(.excused)") == "failed, excused a.known must Next quarter."
    page.click("label:has-text('Failed 6')")
    assert shown(page) == ["a.passes", "a.fails", "a.blocked", "a.minor", "a.known"]
    assert is_in_view(page, "#unmatched code:has-text('a.gone')")


def test_a_pass_opens_to_its_variants_and_the_request_that_each_fault_hit(show):
    page = show(detailed())
    page.locator("[data-claim='a.sweep'] .tried summary").press("Enter")
    text = page.inner_text("[data-claim='a.sweep'] .tried")
    assert "2 variants, 301 fault points" in text and "At commit 2: the write fails" in text
    assert "GET /api/issues/99: the reply is lost; the connection is refused; the process crashes" in text
    page.click("#expand")
    assert "not run (blocked) busy" in page.inner_text("[data-claim='a.fails']")
    assert "3 answers went unjudged\n\na step changed the work (3)" in page.inner_text("[data-claim='a.lenient']")


def test_a_row_leads_to_its_refusal(show):
    page = show(detailed())
    page.click("[data-claim='a.lenient'] p:has-text('In spite of') a")
    assert REFUSAL in page.inner_text(":focus") and is_in_view(page, ".linked")


def test_the_line_that_gives_a_hook_can_be_copied(show):
    page = show(detailed(), permissions=["clipboard-read", "clipboard-write"])
    page.locator("[data-claim='a.hook'] .example .copy").press("Enter")
    assert page.evaluate("navigator.clipboard.readText()") == "cancel=lambda executor, handle: executor.cancel(handle),"


def test_deselected_rows_fold_into_one_line_unless_the_gate_objects_to_them(show):
    evidence = detailed()
    evidence.gate.objections = [Objection(kind="required", claim="c.skipped-0", subject="acme:adapter", message=".")]
    page = show(evidence)
    assert [name for name in shown(page) if "skipped" in name] == ["c.skipped-0"]
    assert page.inner_text(".folded .result") == "19 not run (deselected)" and not page.is_visible(".folded li")
    page.fill("#search", "skipped-7")
    assert page.inner_text(".folded .result") == "1 not run (deselected)"
    page.goto(f"{page.url}#c.skipped-9")
    assert is_in_view(page, "li:has-text('c.skipped-9')")


def test_full_coverage_has_no_table(show):
    evidence = ordinary()
    evidence.coverage = [FileCoverage(file="acme.py", statements=3)]
    page = show(evidence)
    page.click("a:text('Coverage')")
    assert is_in_view(page, ".coverage p") and page.locator(".coverage table").count() == 0


@pytest.mark.parametrize("width", [390, 900, 1280])
def test_filtering_scrolls_to_the_first_match_and_keeps_the_search_in_view(show, width):
    page = show(compared(), viewport={"width": width, "height": 700})
    page.keyboard.press("/")
    page.keyboard.type("stopped-2")
    assert is_in_view(page, ".id:text-is('b.stopped-2')") and is_in_view(page, "#search")
    page.mouse.wheel(0, 900)
    page.wait_for_function("() => document.querySelector('tbody[id]:not([hidden])').getBoundingClientRect().top < 0")
    page.select_option("#level", "must")
    assert is_in_view(page, ".id:text-is('b.stopped-2')")


@pytest.mark.parametrize("width", [390, 900, 1280])
def test_the_bar_never_covers_a_linked_row(show, width):
    page = show(compared(), viewport={"width": width, "height": 700})
    page.select_option("#level", "must")
    page.click("#grid a[href='#acme:adapter/b.stopped-3']")
    assert is_in_view(page, ".linked .id")
    page.goto(f"{page.url.partition('#')[0]}#rival:client/b.stopped-9")
    assert is_in_view(page, ".linked .id:text-is('b.stopped-9')")


def test_the_grid_is_one_tab_stop_with_arrow_keys_and_back_returns_to_the_cell(show):
    page = show(compared())
    page.focus("#grid summary")
    steps = [
        ("Tab", "#acme:adapter/a.sweep"),
        ("ArrowLeft", "#acme:adapter/a.sweep"),
        ("ArrowRight", "#rival:client/a.sweep"),
        ("ArrowRight", "#rival:client/a.sweep/loopback"),
        ("ArrowDown", "#rival:client/a.lenient"),
        ("End", "#rival:client/b.stopped-29"),
        ("Tab", "#acme:adapter/a.sweep"),
        ("Shift+Tab", "#rival:client/b.stopped-29"),
        ("ArrowUp", "#rival:client/b.stopped-28"),
    ]
    for key, target in steps:
        page.keyboard.press(key)
        assert focused(page) == target
    page.keyboard.press("Enter")
    assert page.inner_text(":focus") == "b.stopped-28"
    page.go_back()
    page.wait_for_selector("#grid a[href='#rival:client/b.stopped-28']:focus")
    assert is_in_view(page, ":focus")
    page.go_forward()
    page.wait_for_selector(".linked .id:focus")
    page.fill("#search", "lenient")
    assert page.locator("#grid a[tabindex='0']:visible").count() == 1
