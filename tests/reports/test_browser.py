"""evidence.html in a real Chromium. .ci/reports.sh installs what these need."""

import shutil

import pytest

from delegate_check.reports.html import render_html
from tests.reports.samples import hostile, ordinary, row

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
    assert shown(page) == ["a.fails", "a.minor", "a.known"]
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
