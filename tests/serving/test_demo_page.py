"""The demo's page in headless Chromium, with stand-ins for the models and for `tdbert report`."""

import io
import re
import sys
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import httpx
import openpyxl
import pytest
from launching import free_port
from playwright.sync_api import expect

from tdbert.serving import report_process
from tdbert.serving.answering import Answerer, TextReader
from tdbert.serving.jobs import Jobs
from tdbert.serving.server import running

expect.set_options(timeout=30_000)
FRENCH = "La soupe était froide et le serveur était vraiment désagréable avec nous."


class FirstWords:
    """A pipeline that gives each label to one of a text's first six words, as a target and as an opinion."""

    extracts, model = True, SimpleNamespace(config=SimpleNamespace(encoder_name="intfloat/e5-small-v2"))

    def __call__(self, given):
        text = given["text"]
        if text == "crash":
            raise KeyError("/srv/models")
        words = [{"start": word.start(), "end": word.end(), "score": 0.9} for word in re.finditer(r"\S+", text)]
        return [
            {**target, "target": "it", "label": label, "opinions": [{**opinion, "text": "so", "label": label}]}
            for label, target, opinion in zip(("negative", "neutral", "positive"), words, words[3:], strict=False)
        ]


@pytest.fixture(scope="module")
def loaded():
    return []


@pytest.fixture(scope="module")
def page(browser, loaded):
    reader = TextReader(Answerer("tdbert:fast", FirstWords()), lambda name: loaded.append(name) or FirstWords())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_process, "COMMAND", [sys.executable, str(Path(__file__).with_name("stand_in_report.py"))])
        with running(reader, "127.0.0.1", free_port(), 1, {}) as address:
            page = browser.new_page()
            page.goto(address, timeout=120_000)
            yield page
            page.close()


def read(page, text):
    page.get_by_role("tab", name="A text").click()
    page.get_by_role("textbox", name="Text", exact=True).fill(text)
    page.get_by_role("button", name="Read it").click()


def upload(page, name, content):
    page.get_by_role("tab", name="A file").click()
    if (clear := page.locator("#upload").get_by_role("button", name="Clear", exact=True)).count():
        clear.click()
    content = content.encode() if isinstance(content, str) else content
    page.locator("#upload input").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
    expect(page.locator("#upload .file-preview")).to_be_visible()


def start(page, name):
    page.get_by_role("button", name="Make the report").click()
    return report_named(page, name)


def report_named(page, name):
    return page.locator(".report", has=page.get_by_role("heading", name=name))


def unfold(page):
    if not page.get_by_role("textbox", name="Sheet").is_visible():
        page.get_by_role("button", name="If the file needs it").click()


def choose(page, control, option):
    (box := page.get_by_role("combobox", name=control, exact=True)).click()
    page.locator(f"#{box.get_attribute('aria-controls')}").get_by_role("option", name=option).click()


def given_to(page, report):
    """What the stand-in was given, from the report that it wrote."""
    link = report.get_by_role("link", name="Open the report").get_attribute("href")
    return httpx.get(page.url + link, trust_env=False).json()


def contrast(*colours):
    """WCAG's ratio, for two colours as CSS gives them."""
    lights = []
    for colour in colours:
        assert colour.startswith("rgb("), "it must be opaque"
        channels = [int(value) / 255 for value in re.findall(r"\d+", colour)]
        red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        lights.append(0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
    return max(lights) / min(lights)


def test_the_multilingual_model_is_loaded_once_when_a_text_needs_it_and_is_named(page, loaded):
    read(page, "The soup was cold and the waiter was rude to us.")
    expect(page.locator("#credit")).to_have_text("Read by tdbert:fast.")
    assert loaded == []
    for text in (FRENCH, f"Hélas ! {FRENCH}"):
        read(page, text)
        expect(page.locator("#marked mark").first).to_contain_text(text.split()[0])
        expect(page.locator("#credit")).to_contain_text("Read by tdbert:multilingual, because")
    assert loaded == ["tdbert:multilingual"]


def test_highlights_are_readable_in_light_and_dark_mode(page):
    read(page, "one two three four five six <b>${1 + 1} {{value}}</b>")
    expect(page.locator("#marked")).to_contain_text("<b>${1 + 1} {{value}}</b>")
    colours = "all => all.map(p => [getComputedStyle(p).color, getComputedStyle(p.closest('mark')).backgroundColor])"
    seen = []
    for is_dark in (True, False):
        page.evaluate("isDark => document.body.classList.toggle('dark', isDark)", is_dark)
        seen.append(pairs := page.locator("#marked mark, #marked small").evaluate_all(colours))
        assert len(pairs) == 12 and min(contrast(*pair) for pair in pairs) >= 4.5
    assert seen[0] != seen[1]


def test_a_crash_on_a_text_is_explained(page):
    read(page, "crash")
    expect(page.locator("#answer")).to_have_text(
        "Reading the text crashed (KeyError). Whoever runs the demo can find more in its log."
    )


def test_a_report_shows_progress_and_keeps_its_files_name_through_a_new_upload_and_a_reload(page, tmp_path):
    (log := tmp_path / "log").write_text('["progress", [0, 2048]]')
    upload(page, "old.csv", f"text\nfollow {log}")
    expect(old := start(page, "old.csv")).to_contain_text("Reading 2,048 rows")
    assert old.locator("progress").get_attribute("value") is None

    upload(page, "new.csv", "text\nfine")
    expect(new := start(page, "new.csv")).to_contain_text("Reports ahead of it: 1")
    page.reload()
    log.write_text('["progress", [512, 2048]]')
    expect(old.get_by_text("Read 512 of 2,048 rows")).to_be_visible()
    assert old.locator("progress").evaluate("bar => bar.position") == 0.25

    log.unlink()
    assert (given_to(page, old)["name"], given_to(page, new)["name"]) == ("old.csv", "new.csv")
    expect(new.locator("li", has_text="Predictions")).to_contain_text("unchanged, with any e-mail addresses")
    expect(new.get_by_role("link", name="report.summary.csv")).to_be_visible()


def test_cancel_stops_a_report_and_lets_the_next_one_run(page, tmp_path):
    (log := tmp_path / "log").touch()
    upload(page, "endless.csv", f"text\nfollow {log}")
    expect(endless := start(page, "endless.csv")).to_contain_text("Loading the model")
    upload(page, "crash.csv", "text\ncrash")
    expect(crash := start(page, "crash.csv")).to_contain_text("Waiting")
    endless.get_by_role("button", name="Cancel").click()
    expect(endless).to_contain_text("Cancelled")
    expect(crash.get_by_role("alert")).to_have_text(
        "The report crashed (KeyError). This is a fault in tdbert. Whoever runs the demo can find more in its log."
    )


def test_a_refusal_shows_the_control_that_cures_it_and_choices_can_be_taken_back(page):
    upload(page, "dates.csv", 'text\nsend ["refusal", ["The dates are ambiguous.", "date_order"]]')
    expect(start(page, "dates.csv").get_by_role("alert")).to_have_text("The dates are ambiguous.")
    expect(page.get_by_label("Date order")).to_be_visible()

    upload(page, "chosen.csv", "text,stars\nfine,5")
    for control, option in (("Date order", "dmy"), ("Rating", "stars"), ("Review ID", "stars"), ("Model", "multi")):
        choose(page, control, option)
    page.get_by_role("textbox", name="Rating scale").fill("5-1")
    page.get_by_role("checkbox", name="Skip bad rows").check()
    topics = page.get_by_role("textbox", name="Topics")
    topics.press_sequentially("soup\nstaff")
    request = given_to(page, start(page, "chosen.csv"))
    always = {"output": "../report.html"}
    kept = {"id_column": "stars", "rating_scale": "5-1", "skip_bad_rows": True, **always}
    assert request["options"] == {"date_order": "dmy", "rating_column": "stars", "model": "tdbert:multilingual", **kept}
    assert request["topics"] == "soup\nstaff"

    for control, option in (("Date order", "Automatic"), ("Rating", "(none)"), ("Model", "Automatic")):
        choose(page, control, option)
    expect(again := start(page, "chosen.csv")).to_have_count(2)
    assert given_to(page, again.first)["options"] == kept

    upload(page, "next.csv", "text,stars\ngood,1")
    assert given_to(page, start(page, "next.csv")) == {"name": "next.csv", "options": always, "topics": "soup\nstaff"}


def test_the_column_lists_follow_a_typed_encoding_or_sheet(page):
    upload(page, "windows.csv", "Avis,Étoiles\ntrès bon,5\n".encode("cp1252"))
    expect(page.locator("#file-note")).to_contain_text(re.compile(r"^\s*windows.csv is not UTF-8 .* with “Encoding”"))
    unfold(page)
    page.get_by_role("textbox", name="Encoding").fill("cp1252")
    expect(page.locator("#file-note")).to_have_text("")
    choose(page, "Rating", "Étoiles")

    workbook = openpyxl.Workbook()
    workbook.active.append(["Made by", "Made on"])
    sheet = workbook.create_sheet("Answers")
    sheet.append(["Comment", "Shop"])
    sheet.append(["cold soup", "North"])
    workbook.save(saved := io.BytesIO())
    upload(page, "survey.xlsx", saved.getvalue())
    page.get_by_role("textbox", name="Sheet").fill("Answers")
    choose(page, "Compare by", "Shop")
    options = given_to(page, start(page, "survey.xlsx"))["options"]
    assert {"sheet": "Answers", "group_by": ["Shop"]}.items() <= options.items()


def test_each_file_gets_its_own_settings_and_report_while_the_server_lags(page, monkeypatch):
    released, forget = Event(), Jobs.forget_failures
    # Clearing a file and asking for a report both call this, so neither is answered until the release.
    monkeypatch.setattr(Jobs, "forget_failures", lambda *arguments: released.wait() and forget(*arguments))
    scale = page.get_by_role("textbox", name="Rating scale")
    try:
        upload(page, "former.csv", "text\nfine")
        unfold(page)
        scale.fill("5-1")
        former = start(page, "former.csv")
        upload(page, "latter.csv", "text\ngood")
        expect(scale).to_have_value("")
        page.get_by_role("checkbox", name="Skip bad rows").check()
        latter = start(page, "latter.csv")
    finally:
        released.set()
    assert given_to(page, former)["options"] == {"rating_scale": "5-1", "output": "../report.html"}
    assert given_to(page, latter)["options"] == {"skip_bad_rows": True, "output": "../report.html"}
    expect(page.get_by_role("checkbox", name="Skip bad rows")).to_be_checked()
