"""Moving about a page with topics, in headless Chromium: the address, the keyboard, printing and a phone."""

import re

import pytest
from playwright.sync_api import expect
from predicted import opinions, write_reviews

import tdbert

LONG = "We set out early. " * 20


@pytest.fixture(scope="module")
def path(encoder_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    rows = [
        opinions(f"[steak|+juicy], it’s day {n}.", shop="North", day="2024-01-10", stars=5 - n % 2) for n in range(60)
    ]
    rows += [
        opinions(f"{LONG}[seat|-cramped] {n}. {LONG}", shop="South", day="2024-02-10", stars=1 + n % 2)
        for n in range(30)
    ]
    rows += [opinions("[seat|-broken], [tea|-cold].", shop="North", day="2024-02-11", stars=3)] * 6
    options = {"group_by": "shop", "date_column": "day", "rating_column": "stars", "topic_model": encoder_dir}
    tdbert.report(write_reviews(folder, rows), output=folder / "r.html", topics="seat,steak,tea", **options)
    return folder / "r.html"


def state(page):
    names = page.locator("#targets tbody th").all_text_contents()
    is_open = page.locator("#detail").is_visible()
    return (
        page.locator("#group option:checked").text_content(),
        page.locator("#counts b").first.text_content(),
        names,
        is_open,
    )


def test_the_first_screen_says_what_has_changed_and_what_to_fix_and_why(open_page, path):
    page = open_page(path)
    expect(page.locator("#recent")).to_contain_text("Worse since 10 Feb 2024")
    first = page.locator("#fix li").first
    expect(first).to_contain_text(re.compile(r"seat.*38% · 36 reviews-3.00 in stars.*cramped \(30\)broken \(6\)"))
    expect(page.locator("#keep li").first).to_be_in_viewport()
    expect(page.locator("#topics-by-group .differs.criticism")).to_have_text(["100%"])
    first.get_by_role("button", name="broken").click()
    assert page.locator("#quotes blockquote").all_text_contents() == ["seat broken, tea cold."]  # Once, of six.


def test_the_view_survives_reloading_going_back_and_being_sent(browser, path):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())
    start = state(page)
    page.select_option("#group", label="North")
    sorted_north = ("North", "66", ["seat", "tea", "steak"], False)
    assert start == ("All", "96", ["steak", "seat", "tea"], False)
    page.locator("#targets").get_by_role("button", name="Reviews").click()
    assert state(page) == sorted_north
    page.locator("#targets").get_by_role("button", name="tea", exact=True).click()

    other = browser.new_page()
    other.goto(page.url)
    page.reload()
    assert state(page) == state(other) == (*sorted_north[:3], True)
    for move, expected in ((page.go_back, sorted_north), (page.go_back, start), (page.go_forward, sorted_north)):
        move()
        page.wait_for_function(
            f"() => byId('group').selectedOptions[0].text === '{expected[0]}' && !byId('detail').open"
        )
        assert state(page) == expected
    page.goto(f"{path.as_uri()}#group=Nowhere&target=gone&targets=x")
    expect(page.locator("#counts b").first).to_have_text("96")
    assert not errors
    page.close(), other.close()


def test_an_open_topic_stays_open_while_it_is_read_and_prints_alone_and_whole(open_page, path):
    page = open_page(path)
    page.locator("#fix").get_by_role("button", name="seat", exact=True).dblclick(position={"x": 2, "y": 5})
    quote = page.locator("#quotes figure", has_text="cramped").first
    quote.locator("blockquote").hover()
    page.mouse.down(), page.mouse.move(5, 400), page.mouse.up()
    quote.get_by_role("button", name="Show all").click()
    assert quote.locator("blockquote").text_content().count("We set out early.") == 40

    page.locator("#quotes").get_by_role("button", name="Show more").click()
    page.emulate_media(media="print")
    expect(page.locator("main")).to_be_hidden()
    assert page.locator("#detail").evaluate(
        "own => own.scrollHeight <= own.clientHeight && own.clientHeight > innerHeight"
    )
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) > 1


def test_the_keyboard_opens_a_topic_and_returns_to_it(open_page, path):
    page = open_page(path)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail-name")).to_have_text("seat")
    page.keyboard.press("Escape")
    expect(page.locator("#fix").get_by_role("button", name="seat", exact=True)).to_be_focused()
    expect(page).not_to_have_url(re.compile("topic"))


def test_search_finds_whole_beginnings_of_words_and_counts_a_review_once(open_page, path):
    page = open_page(path, 360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.fill("#search", "jui")
    expect(page.locator("#found")).to_have_text("Found 0 targets and 0 quoted reviews.")
    page.fill("#search", "tea")
    expect(page.locator("#found")).to_have_text("Found 1 target and 1 quoted review.")
    page.fill("#search", "it's")
    expect(page.locator("#found-quotes .hit").first).to_have_text("it’s")
