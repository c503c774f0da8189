"""The demo without a browser: its wording, its choice of model, its queue and its start."""

import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from launching import free_port

from tdbert.serving import jobs as jobs_module
from tdbert.serving import report_process
from tdbert.serving.answering import Answerer, TextReader
from tdbert.serving.controls import LABELS, reword
from tdbert.serving.jobs import Jobs
from tdbert.serving.markup import highlight, show_job
from tdbert.serving.server import running

FRENCH = "La soupe était froide et le serveur était vraiment désagréable avec nous."
LOG = "Whoever runs the demo can find more in its log."


class FindsNothing:
    extracts = True

    def __init__(self, encoder="intfloat/e5-small-v2"):
        self.model = SimpleNamespace(config=SimpleNamespace(encoder_name=encoder))

    def __call__(self, text):
        return []


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(
        report_process, "COMMAND", [sys.executable, str(Path(__file__).with_name("stand_in_report.py"))]
    )
    yield (jobs := Jobs(tmp_path / "results", {"model": "mine"}))
    jobs.close()


@pytest.fixture
def submit(jobs, tmp_path):
    def call(content, name="a.csv", visitor="me", **flags):
        (tmp_path / name).write_text(content)
        jobs.submit(visitor, tmp_path / name, flags)
        return jobs.of(visitor)[0]

    return call


def ended(job):
    while job.is_unfinished:
        time.sleep(0.01)
    return job


def test_a_target_shows_within_the_clause_that_holds_it():
    clause = {"start": 0, "end": 13, "label": "negative"}
    found = [{"start": 8, "end": 11, "label": "neutral"}, {"start": None, "label": "negative", "opinions": [clause]}]
    assert highlight("lost my bag 😡!", found) == [
        ("lost my ", "negative opinion"),
        ("bag", "neutral target"),
        (" 😡", "negative opinion"),
        ("!", None),
    ]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Mend them, or pass --skip_bad_rows to go on.", "Mend them, or tick “Skip bad rows” to go on."),
        ("Pass --rating_scale 5-1 if 1 is best.", "Set “Rating scale” to 5-1 if 1 is best."),
        ("Say so with --rating_scale=1-5.", "Say so with “Rating scale” set to 1-5."),
        ("Use --model tdbert:multilingual.", "Set “Model” to tdbert:multilingual."),
        ("Give --sheet one of: 'A', 'B'.", "Give “Sheet” one of: 'A', 'B'."),
        (
            "It's 'a. B --output /x/y'. Name it with --id_column.",
            "It's 'a. B --output /x/y'. Name it with “Review ID”.",
        ),
        ("It is 4/5, on 01/02/2024.\nLine 2: too long.", "It is 4/5, on 01/02/2024.\nLine 2: too long."),
        ("The labels are odd. Pass --praise good.", f"The labels are odd. {LOG}"),
        ("It needs an encoder. Run `tdbert export x`. (/srv/cache is locked.)", f"It needs an encoder. {LOG}"),
        ("C:\\models\\mine is damaged.", f"The server has a problem. {LOG}"),
        ("[Errno 28] No space left on device: '/srv/a'", f"The server has a problem. {LOG}"),
    ],
)
def test_a_message_names_only_what_a_visitor_has(message, shown):
    assert reword(message, LABELS) == shown


def test_a_named_english_model_reads_no_other_language():
    reader = TextReader(Answerer("mine", FindsNothing()), None)
    assert reader.read("The soup was cold and the waiter was rude.", []).credit == "Read by mine."
    with pytest.raises(ValueError, match="not in English, the only language that mine knows, so it was not read"):
        reader.read(FRENCH, [])
    assert reader.default(FRENCH) == []  # The API.
    assert TextReader(Answerer("xlm", FindsNothing("xlm-roberta-base")), None).read(FRENCH, []).credit == "Read by xlm."


def test_the_english_model_does_not_stand_in_for_one_that_cannot_be_loaded():
    def load(name):
        raise OSError("/srv/cache is full")

    with pytest.raises(ValueError, match=f"tdbert:multilingual could not be loaded to read it. {LOG}$"):
        TextReader(Answerer("tdbert:fast", FindsNothing()), load).read(FRENCH, [])


def test_a_refusal_names_neither_the_topics_file_nor_a_model_that_the_visitor_cannot_change(submit):
    job = submit(f"text\nrefuse {Path('../topics.txt')}, line 2: no name. Use --model tdbert:multilingual.")
    assert ended(job).failure == f"“Topics”, line 2: no name. {LOG}"


def test_a_finished_report_shows_the_advice_that_a_visitor_can_follow(submit):
    job = ended(submit("text\nsay Wrote it.|To read 'title' too, give --text_column for each.|Use --model=other."))
    assert job.advice == ["To read 'title' too, choose each under “Text”."] and "“Text”" in show_job(job, 0)


def test_predictions_are_reported_on_without_the_demos_model(submit):
    for content, has_model in (("text\nfine", True), ("row,target,label,start\n0,soup,negative,5", False)):
        assert ("--model=mine" in json.loads(ended(submit(content)).results[0].read_text())["flags"]) == has_model


def test_a_cancelled_report_leaves_nothing_and_a_repeated_click_adds_none(jobs, submit, tmp_path):
    (tmp_path / "log").touch()
    first = submit(f"text\nfollow {tmp_path / 'log'}")
    jobs.submit("me", first.upload, {})
    second, third = submit("text\nfine", "b.csv"), submit("text\nfine", "c.csv", "someone else")
    assert (jobs.of("me"), jobs.count_ahead(third)) == ([second, first], 2)
    jobs.cancel(second)
    jobs.cancel(first)
    assert [ended(job).state for job in (first, second, third)] == ["cancelled", "cancelled", "done"]
    assert sorted((tmp_path / "results").rglob("*.*")) == third.results


def test_only_newer_results_push_out_old_ones(jobs, submit, monkeypatch):
    monkeypatch.setattr(jobs_module, "KEPT_REPORTS", 1)
    page = ended(submit("text\nfine")).results[0]
    ended(submit("text\ncrash"))
    assert jobs.is_result(str(page)) and page.exists()
    ended(submit("text\nfine"))
    jobs.close()
    assert not jobs.is_result(str(page)) and not page.exists()


def test_a_start_that_fails_gets_a_message_and_leaves_the_proxy_settings(monkeypatch):
    def launch(*_, **__):
        raise Exception("Couldn't start the app")

    monkeypatch.setenv("no_proxy", "intranet")
    monkeypatch.setattr("gradio.Blocks.launch", launch)
    reader = TextReader(Answerer("mine", FindsNothing()), None)
    with pytest.raises(OSError, match="cannot reach itself"), running(reader, "127.0.0.1", free_port(), 1, {}):
        pass
    assert os.environ["no_proxy"] == "intranet"
