"""The page, in headless Chromium."""

import base64
import gzip
import json
import re

import pandas as pd
import pytest
from playwright.sync_api import expect
from predicted import opinions, review, write_reviews

import tdbert
from tdbert.reporting import job
from tdbert.reporting.grouping.grouper import Grouping
from tdbert.reporting.page import sampling

MARKUP = "</script><svg/onload=window.hit=1><!-- {{7*7}} &lt"
LONG = "We set out early. " * 60
REASONS = {
    "seat": ("Seats are cramped", "problem", "Cabin"),
    "screen": ("The screen froze", "problem", "Cabin"),
    "menu": ("Add a vegan menu", "request", "Food"),
    "steak": ("Steak is juicy", "praise", "Food"),
}
BEFORE, AFTER = {"version": "1.9", "day": "2024-01-10"}, {"version": "1.10", "day": "2024-02-10"}
ROWS = [
    *(opinions(f"🎉 Day {n}, [steak|+juicy].", shop="North", stars=5 - n % 2, **BEFORE) for n in range(52)),
    *(opinions(f"[wine|+fine]. Day {n}.", shop="North", stars=4, **BEFORE) for n in range(8)),
    *(opinions(f"{LONG}[seat|-cramped]. {n}. {LONG}", shop="South", stars=1 + n % 2, **AFTER) for n in range(30)),
    *[opinions("[seat|-narrow]. [screen|-froze]. [menu|-lacks tea].", shop="North", stars=3, **AFTER)] * 6,
]


def group_by_target(found, *_):
    """Stands in for the encoder, so that the reasons are known."""
    reasons = pd.DataFrame(REASONS.values(), list(REASONS), ["name", "kind", "topic"]).assign(is_new=False)
    targets = found.target.astype(object)
    columns = {"reason": targets.map(reasons.name), "topic": targets.map(reasons.topic)}
    return Grouping(pd.DataFrame(columns).astype("category").assign(closeness=1.0), reasons, [])


def write_page(folder, encoder_dir):
    options = {"group_by": ["shop", "version"], "date_column": "day", "rating_column": "stars", "period": "month"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job, "group_opinions", group_by_target)
        tdbert.report(write_reviews(folder, ROWS), output=folder / "r.html", topic_model=encoder_dir, **options)
    return folder / "r.html"


@pytest.fixture(scope="module")
def path(encoder_dir, tmp_path_factory):
    return write_page(tmp_path_factory.mktemp("page"), encoder_dir)


@pytest.fixture
def show_targets(open_page, tmp_path):
    def call(rows, width=1200, **options):
        tdbert.report(write_reviews(tmp_path, rows), output=tmp_path / "r.html", topics="none", **options)
        return open_page(tmp_path / "r.html", width)

    return call


def search(page, words):
    page.fill("#search", words)
    page.press("#search", "Enter")
    return page.locator("#found").text_content()


def test_the_first_screen_gives_each_reason_its_count_cost_trend_and_quote(open_page, path):
    page = open_page(path)
    expect(page.locator("#headline")).to_contain_text("Of 96 reviews, 38% have a complaint")
    first = page.locator("#problem li").first
    expect(first).to_contain_text(re.compile(r"Seats are cramped.*seat.*36 of 96 38%.*rating −\d.*New.*10 Feb 2024"))
    expect(page.locator("#rising")).to_contain_text("Seats are cramped")
    expect(page.locator("#request li")).to_contain_text(re.compile("Add a vegan menu.*6 of 96"))
    expect(page.locator("#praise li")).to_be_in_viewport()
    assert path.stat().st_size < 200_000


def test_every_count_opens_as_many_reviews_as_it_says_with_or_without_a_group(open_page, path):
    page = open_page(path)
    open_each = """() => [...new Map([...document.querySelectorAll("main .count")].map((a) => [a.href, a])).values()]
        .map((count) => {
            count.click();
            document.querySelector("#dialog .review-list .more button")?.click();
            return [Number(count.textContent), document.querySelectorAll("#dialog .reviews > li").length];
        })"""
    for group, seats in (("All", "36"), ("North", "6")):
        page.get_by_role("combobox", name="shop").select_option(label=group)
        expect(page.locator("#problem li", has_text="Seats").locator(".count").first).to_have_text(seats)
        pairs = page.evaluate(open_each)
        assert len(pairs) > 20 and all(clicked == opened for clicked, opened in pairs)
        page.click("#close")


def test_a_topic_opens_on_its_complaints_and_a_charts_table_opens_in_the_dialog(open_page, path):
    page = open_page(path)
    page.locator("#topics").get_by_role("link", name="Food", exact=True).dblclick()
    assert page.locator("#dialog mark").all_text_contents() == ["menu lacks tea"] * 6
    page.locator("#dialog").get_by_text("Table by month").click()
    expect(page.locator("#dialog .timeline tbody tr")).to_have_text(["Jan 20240 of 60 0%", "Feb 20246 of 36 17%"])
    page.locator("#dialog .tabs").get_by_text("Praise").click()
    assert set(page.locator("#dialog mark").all_text_contents()) == {"steak juicy"}  # Though an emoji comes first.


def test_versions_and_pairs_of_groups_are_compared_with_their_bases(open_page, path):
    shops, versions = open_page(path).locator(".comparison").all()
    expect(versions).to_contain_text("In 1.10, more say Seats are cramped 36 of 36 100%, against 0 of 60 0% in 1.9")
    shops.get_by_text("Compare one group with another").click()
    expect(shops.locator(".pair tr", has_text="Seats")).to_contain_text("Clear difference6 of 66 9%30 of 30 100%")


def test_search_knows_word_forms_and_reasons_and_its_link_lands_on_the_results(browser, open_page, path):
    page = open_page(path)
    assert search(page, "tea").startswith("Found 6 reviews and 0 reasons")  # Not "steak".
    assert search(page, "vegan").startswith("Found 0 reviews and 1 reason")
    assert search(page, '"narrow seat"').startswith("Found 0 reviews")
    assert search(page, "narrow SEATS").startswith("Found 6 reviews")
    assert search(page, "freeze").startswith("Found 6 reviews and 1 reason")
    with browser.new_page() as other:
        other.goto(page.url)
        expect(other.locator("#results .hit").first).to_be_in_viewport()
        expect(other.locator("#results .hit").first).to_have_text("froze")
        other.goto(f"{path.as_uri()}#by+shop=Nowhere&open=reviews&reason=gone")
        expect(other.locator("#totals .count").first).to_have_text("96")
        expect(other.locator("#dialog")).to_be_hidden()


def test_the_keyboard_opens_a_reason_and_returns_to_it_and_back_reopens_it(open_page, path):
    page = open_page(path)
    link = page.locator("#problem").get_by_role("link", name="36 reviews, Seats are cramped")
    link.press("Enter")
    expect(page.get_by_role("dialog", name="Seats are cramped").locator("h2")).to_be_focused()
    page.keyboard.press("Escape")
    expect(link).to_be_focused()
    expect(page).not_to_have_url(re.compile("reason"))
    page.go_back()
    expect(page.locator("#dialog")).to_be_visible()


def test_a_phone_shows_the_first_quote_of_a_long_review_and_does_not_scroll_sideways(open_page, path):
    page = open_page(path, 360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("combobox", name="shop").select_option("South")
    page.locator("#problem .count").first.click()
    first = page.locator("#dialog .reviews > li").first
    expect(first.get_by_text("seat cramped").first).to_be_in_viewport(ratio=1)
    assert first.locator("blockquote").text_content().count("We set out early.") == 120
    assert page.locator("#dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")


def test_printing_loses_no_column_or_quote_and_prints_an_open_list_whole(open_page, path):
    page = open_page(path)
    parts = page.locator("main :is(th, td, .fact, q):visible")
    on_screen = parts.all_text_contents()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 800})
    assert set(on_screen) <= set(parts.all_text_contents())
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
    page.locator("#praise .count").click()
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) > 1
    expect(page.locator("#dialog .reviews > li")).to_have_count(52)
    expect(page.locator("main")).to_be_hidden()


def test_a_sample_keeps_exact_counts_and_says_where_the_rest_are(open_page, encoder_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_REVIEWS", 30)
    page = open_page(write_page(tmp_path, encoder_dir))
    page.locator("#problem").get_by_role("link", name="36 reviews").click()
    shown = page.locator("#dialog .reviews > li").count()
    assert 0 < shown < 30
    expect(page.locator(".sample")).to_contain_text(re.compile(f"{shown} of these 36.*in.jsonl.*r.opinions.csv"))


def test_without_scripts_the_leading_reasons_can_still_be_read(browser, path):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(path.as_uri())
        assert "Seats are cramped: 38% (36 of 96)" in page.inner_text("#overview")


def test_markup_stays_text_and_contacts_stay_masked_in_the_packed_texts(show_targets, tmp_path):
    row = review(f"[-{MARKUP}] ask someone@example.com", day="2024-01-01", **{MARKUP: MARKUP})
    page = show_targets([row], group_by=MARKUP, date_column="day")
    page.get_by_role("combobox").select_option(label=MARKUP)
    page.locator("#criticism .count").click()
    assert page.locator("#dialog blockquote").all_text_contents() == [f"{MARKUP} ask [e-mail]"]
    assert page.evaluate("window.hit") is None
    data = json.loads(page.locator("#data").text_content())
    unpacked = b"".join(gzip.decompress(base64.b64decode(data[part])) for part in ("counts", "texts"))
    assert b"[e-mail]" in unpacked and b"someone" not in unpacked + (tmp_path / "r.html").read_bytes()


def test_other_scripts_run_their_own_way_and_can_be_searched(show_targets):
    page = show_targets(["[-الخدمة] بطيئة جدا", "这家的[-早餐]太冷了", "A [-café] so loud"])
    for words, direction in (("خدمة", "rtl"), ("早餐", "ltr"), ("CAFE", "ltr")):
        assert search(page, words).startswith("Found 1 review")
        expect(page.locator("#results blockquote")).to_have_css("direction", direction)
        expect(page.locator("#results .hit")).to_have_count(1)


def test_a_review_shows_the_strong_words_of_an_explanation(show_targets):
    row = review("🎉 The [-soup] was not very good, sadly.")
    row["predictions"][0]["explanation"] = [
        {"word": word, "start": (start := row["text"].index(word)), "end": start + len(word), "effect": effect}
        for word, effect in {"not": 0.9, "good": 0.4, "sadly": 0.1}.items()
    ]
    page = show_targets([row])
    page.locator("#criticism .count").click()
    assert page.locator("#dialog em").all_text_contents() == ["not", "good"]
    assert page.locator("#dialog blockquote").all_text_contents() == [row["text"]]
