"""The page, in headless Chromium."""

import pytest
from playwright.sync_api import expect
from predicted import review, write_reviews

import tdbert
from tdbert.reporting import report_page

ATTACK = "</script><svg/onload=window.hit=1><!-- {{7*7}} &lt"


@pytest.fixture
def show(open_page, tmp_path):
    def call(rows, width=1200, **options):
        tdbert.report(write_reviews(tmp_path, rows), output=tmp_path / "report.html", **options)
        return open_page(tmp_path / "report.html", width)

    return call


def shop_reviews():
    rows = [review(f"🎉 Lovely [+soup], number {n}.", shop="North", day="2024-01-10") for n in range(30)]
    rows += [review("Cold [-Soups] and a slow [-waiter].", shop="South", day="2024-02-10")] * 25
    return [*rows, review("A rude [-waiter] in the café.", shop="North", day="2024-02-11"), review("We came by bus.")]


def leaders(page, name):
    return [" ".join(text.split()) for text in page.locator(f"#{name} tbody tr").all_inner_texts()]


def test_it_leads_with_counts_and_intervals_and_a_click_shows_highlighted_quotes(show):
    page = show(shop_reviews())
    assert leaders(page, "praised") == ["soup 30 of 55 55% 42–67%"]
    assert leaders(page, "criticised") == ["waiter 26 of 26 100% 87–100%", "soup 25 of 55 45% 33–58%"]
    expect(page.locator(".facts")).to_contain_text("1 review in which nothing was found")
    expect(page.locator(".facts")).to_contain_text("model unknown")

    page.locator("#praised").get_by_role("button", name="soup").click()
    assert set(page.locator("#detail mark").all_text_contents()) == {"soup"}  # Though an emoji stands before it.
    page.locator("#detail").get_by_role("button", name="Criticism", exact=True).first.click()
    assert set(page.locator("#detail mark").all_text_contents()) == {"Soups"}
    page.keyboard.press("Escape")
    expect(page.locator("#detail")).to_be_hidden()


def test_search_groups_and_trends(show):
    page = show(shop_reviews(), group_by="shop", date_column="day", period="month")
    expect(page.locator("#trend")).to_contain_text("Worse: 0% of reviews had some criticism before Feb 2024, and 100%")
    expect(page.locator("#trend .scatterlayer .point")).to_have_count(2)

    page.fill("#search", "WAIT")
    assert page.locator("#targets tbody th").all_text_contents() == ["waiter"]
    page.select_option("#group", label="North")
    assert leaders(page, "criticised") == ["waiter 1 of 1 100% 21–100%"]
    page.fill("#search", "cafe")
    assert page.locator("#found-quotes blockquote").all_text_contents() == ["A rude waiter in the café."]


def test_markup_in_a_review_a_target_or_a_column_stays_text(show):
    rows = [review(f"{ATTACK} [-{ATTACK}] =1+1", day=f"2024-0{n}-01", **{ATTACK: ATTACK}) for n in (1, 2)]
    page = show(rows, group_by=ATTACK, date_column="day")
    page.locator("#map .point").hover(force=True)
    expect(page.locator("#map .hovertext")).to_contain_text(ATTACK)
    page.select_option("#group", label=ATTACK)
    page.fill("#search", "<svg")
    page.locator("#criticised tbody button").click()

    assert page.locator("#detail blockquote").all_text_contents() == [f"{ATTACK} {ATTACK} =1+1"]
    assert page.locator("blockquote svg, h2 svg, button svg").count() == 0
    assert page.evaluate("window.hit") is None


def test_a_phone_need_not_scroll_sideways_and_verdicts_are_not_told_by_colour_alone(show):
    rows = [*shop_reviews(), review(f"[+{'Donaudampfschiff' * 5}] {'x' * 200}", shop="W" * 70, day="2024-02-01")]
    page = show(rows, width=360, group_by="shop", date_column="day")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.locator("#targets").get_by_role("button", name="soup", exact=True).click()
    assert page.locator("#detail").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    assert {text.split()[0] for text in page.locator("#detail figcaption").all_inner_texts()} == {"Praise", "Criticism"}
    fill = "part => getComputedStyle(part).backgroundImage"
    praise, criticism = (page.locator(f"#detail .split .{name}").first for name in ("praise", "criticism"))
    assert praise.evaluate(fill) != criticism.evaluate(fill)


def test_a_phone_does_not_break_an_ordinary_word(show):
    page = show(["[+performance] [+fan]", "[-performance] [-fan]"] * 1000, width=360)
    long, short = (page.get_by_role("button", name=name, exact=True).all() for name in ("performance", "fan"))
    assert len(long) == 3
    assert [each.bounding_box()["height"] for each in long] == [each.bounding_box()["height"] for each in short]


def test_a_page_that_cannot_hold_everything_stays_in_its_size_and_says_so(show, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "MAX_TARGETS", 40)
    tdbert.report(write_reviews(tmp_path, ["[+bed]"]), output=tmp_path / "least.html")
    limit = (tmp_path / "least.html").stat().st_size + 50_000
    monkeypatch.setattr(report_page, "MAX_BYTES", limit)
    page = show([f"{'早餐 ' * 50}[-part{n % 100}]{' word' * 50} {n}" for n in range(1000)])

    assert limit - 2000 < (tmp_path / "report.html").stat().st_size <= limit
    expect(page.locator("#about")).to_contain_text("It lists 40 of the 100 targets")
    assert page.evaluate("new Set(DATA.quotes.map((quote) => quote.target)).size") == 40


def test_quotes_highlight_the_strong_words_of_an_explanation(show):
    row = review("🎉 The [-soup] was not very good, sadly.")
    effects = {"not": 0.9, "good": 0.4, "sadly": 0.1}
    row["predictions"][0]["explanation"] = [
        {"word": word, "start": (start := row["text"].index(word)), "end": start + len(word), "effect": effect}
        for word, effect in effects.items()
    ]
    page = show([row])
    expect(page.locator("#reasons-note")).to_be_visible()
    page.locator("#criticised tbody button").click()
    assert page.locator("#detail .reason").all_text_contents() == ["not", "good"]
    assert page.locator("#detail blockquote").all_text_contents() == [row["text"]]
