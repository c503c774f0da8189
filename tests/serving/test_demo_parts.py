"""The demo without a browser: its wording, its choice of model, its queue and its start."""

import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from launching import free_port

from tdbert.options import OptionError
from tdbert.reporting.grouping.topics_file import read_topics
from tdbert.serving import jobs as jobs_module
from tdbert.serving import report_process
from tdbert.serving.answering import Answerer, TextReader
from tdbert.serving.controls import LABELS, Refusal, as_control
from tdbert.serving.jobs import Jobs
from tdbert.serving.markup import highlight, show_job
from tdbert.serving.server import running

FRENCH = "La soupe était froide et le serveur était vraiment désagréable avec nous."
LOG = "Whoever runs the demo can find more in its log."
CANNOT = "The report cannot be made."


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
    def call(content, name="a.csv", visitor="me", **options):
        (tmp_path / name).write_text(content)
        jobs.submit(visitor, tmp_path / name, options)
        return jobs.of(visitor)[0]

    return call


def sending(*events):
    return "text\nsend " + "|".join(map(json.dumps, events))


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
    ("name", "value", "spelt"),
    [
        ("id_column", None, "“Review ID”"),
        ("skip_bad_rows", True, "“Skip bad rows”"),
        ("rating_scale", "5-1", "5-1 under “Rating scale”"),
    ],
)
def test_an_option_is_spelt_as_its_control(name, value, spelt):
    assert as_control(LABELS, name, value) == spelt


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (ValueError("It's 'a. B --output /x/y'. Name it with “Review ID”."), None),
        (ValueError("It is 4/5, on 01/02/2024.\nLine 2: too long."), None),
        (
            OptionError("praise", "The labels are odd.", f"Pass {as_control(LABELS, 'praise', 'good')}."),
            f"The labels are odd. {LOG}",
        ),
        (OptionError("model", "It needs an encoder.", "Run `tdbert export x`."), f"It needs an encoder. {LOG}"),
        (OptionError("model", "It needs an encoder (/srv/cache is locked).", "Wait."), f"{CANNOT} {LOG}"),
        (ValueError("C:\\models\\mine is damaged."), f"{CANNOT} {LOG}"),
        (OSError(28, "No space left on device", "/srv/a"), f"The server has a problem. {LOG}"),
    ],
)
def test_a_message_names_only_what_a_visitor_has(error, shown, caplog):
    assert Refusal.of(error).for_visitor() == (shown or str(error))
    assert (str(error) in caplog.text) == bool(shown)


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


def test_a_refusal_does_not_name_a_model_that_the_visitor_cannot_change(jobs, submit):
    cure = f"Use {as_control(jobs.controls, 'model', 'tdbert:multilingual')}."
    job = ended(submit(sending(["refusal", Refusal.of(OptionError("model", "No review is in English.", cure))])))
    assert (job.failure, job.refused_option) == (f"No review is in English. {LOG}", "")


def test_a_message_about_a_typed_topic_names_the_control_and_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"^“Topics”, line 2: the topic's name is missing"):
        read_topics(jobs_module._save_topics("Food: soup\n: waiter", tmp_path))


def test_a_finished_report_shows_the_advice_that_a_visitor_can_follow(submit):
    job = ended(submit(sending(["advice", ["text_column", "Use “Text”."]], ["advice", ["model", "Use another."]])))
    assert job.advice == ["Use “Text”."] and "“Text”" in show_job(job, 0)


def test_only_the_log_has_the_last_words_of_a_process_that_dies(submit, caplog):
    job = ended(submit("text\ndie"))
    assert job.failure == f"The report crashed (exit status 1). This is a fault in tdbert. {LOG}"
    assert "Fatal error in" in caplog.text


def test_predictions_are_reported_on_without_the_demos_model(submit):
    for content, has_model in (("text\nfine", True), ("row,target,label,start\n0,soup,negative,5", False)):
        assert ("model" in json.loads(ended(submit(content)).results[0].read_text())["options"]) == has_model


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
