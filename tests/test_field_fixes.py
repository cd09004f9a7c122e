from field import fixes


def test_the_page_shows_the_recorded_results():
    page = (fixes.HERE / "README.md").read_text(encoding="utf-8")
    assert fixes.updated(page) == page


def test_each_fix_is_caught_or_says_why_not():
    caught = {url: result.is_caught for url, result in fixes.recorded_results().items()}
    assert caught == {fix.url: not fix.missed for fix in fixes.listed_fixes()}
