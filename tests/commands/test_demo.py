"""The demo, as a server on loopback, with headless Chromium and HTTP clients."""

import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote

import httpx
import openpyxl
import pytest
from gradio_client import Client
from gradio_client.exceptions import ValidationError
from launching import free_port
from opinion_texts import make_records
from playwright.sync_api import expect

import tdbert
from tdbert.serving.answering import MAX_CHARACTERS
from tdbert.serving.controls import LABELS
from tdbert_cli.demo_report import make_report

TEXTS = [record["text"] for record in make_records(48, 5)]
SLOW = {"timeout": 120_000}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("demo")


@pytest.fixture(scope="module")
def proxy():
    """A proxy that refuses everything, as an office's does when it is asked for a loopback address."""
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def address(opinion_model, encoder_dir, home, proxy):
    port = free_port()
    flags = [f"--port={port}", "--max_upload_mb=1", f"--topic_model={encoder_dir}"]
    command = [sys.executable, "-m", "tdbert", "demo", os.path.relpath(opinion_model, home), *flags]
    environment = {**os.environ, "TMPDIR": str(home), "GRADIO_ALLOWED_PATHS": str(home)}
    environment |= {"HTTP_PROXY": proxy, "http_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
    with subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline().startswith(f"Open http://127.0.0.1:{port}/ ")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
    assert server.returncode == 0 and not list(home.glob("tdbert-demo-*"))


@pytest.fixture(scope="module")
def client(address):
    with httpx.Client(base_url=f"{address}/gradio_api", trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def page(browser, address):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address, **SLOW)
    yield page
    page.close()
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []


def ask(client, inputs):
    return client.post("/run/predict", json={"data": [inputs]})


def test_eight_clients_at_once_get_the_pipelines_answers(client, opinion_model):
    inputs = [*TEXTS, TEXTS[:5], {"text": "cold soup", "targets": ["soup"]}]
    alone = [ask(client, item).json()["data"][0] for item in inputs]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda item: ask(client, item).json()["data"][0], inputs)) == alone
    classify = tdbert.pipeline(opinion_model)
    assert any(alone) and alone == json.loads(json.dumps([classify(item) for item in inputs]))


@pytest.mark.parametrize(("precision", "dtype"), [({}, "torch.float32"), ({"precision": "bf16"}, "torch.bfloat16")])
def test_the_api_runs_in_the_pipelines_precision_where_bf16_is_native(opinion_model, monkeypatch, precision, dtype):
    served = []
    monkeypatch.setattr("tdbert.runtime.devices.has_native_bf16", lambda *_: True)
    monkeypatch.setattr("tdbert.serving.server.serve", lambda reader, *_: served.append(reader))
    tdbert.demo(opinion_model, **precision)
    classify = tdbert.pipeline(opinion_model, **precision)
    assert str(classify.model.dtype) == dtype and served[0].default(TEXTS) == classify(TEXTS)


def test_only_a_named_model_is_passed_to_reports_and_kept_for_every_text(opinion_model, monkeypatch):
    served = []
    monkeypatch.setattr("tdbert.runtime.loading.ready_checkpoint", lambda _: opinion_model)
    monkeypatch.setattr("tdbert.serving.server.serve", lambda *arguments: served.append(arguments))
    tdbert.demo()
    tdbert.demo("tdbert:fast")
    assert [(reader.default.name, reader.chooses_model, flags.get("model")) for reader, *_, flags in served] == [
        ("tdbert:fast", True, None),
        ("tdbert:fast", False, "tdbert:fast"),
    ]


def test_several_texts_that_are_not_in_one_list_are_refused(client, address):
    cause = "holds 2. Send several texts as one list"
    for route in ("/run/predict", "/api/predict/", "/call/predict"):
        reply = client.post(route, json={"data": TEXTS[:2]})
        assert reply.status_code == 500 and cause in reply.json()["error"]
    with closing(Client(address, analytics_enabled=False)) as gradio_client:
        with pytest.raises(ValidationError, match=cause):
            gradio_client.predict(*TEXTS[:2], api_name="/predict")
        assert len(gradio_client.predict(TEXTS[:2], api_name="/predict")) == 2


def test_bad_calls_get_their_cause(client):
    assert "200,000 characters" in ask(client, "a" * MAX_CHARACTERS).text
    assert "text" in ask(client, {"review": "cold soup"}).json()["error"]
    assert client.post("/upload", files={"files": ("big.csv", b"a" * (2**20 + 1))}).status_code == 413
    assert client.get("/info", headers={"Host": "reviews.example"}).status_code == 400


def test_no_other_file_is_served_or_read(client, address, home):
    (private := home / "report.html").write_text("private")
    (upload,) = client.post("/upload", files={"files": ("report.html", b"uploaded")}).json()
    for path in (str(private), upload, f"{address}/config"):
        for route in ("/file=", "/file/"):
            assert "its own results" in client.get(route + quote(path)).text
    for path in (str(private), f"{upload}/../../../../report.html", f"{address}/config"):
        assert "uploaded to it" in ask(client, [{"path": path, "meta": {"_type": "gradio.FileData"}}]).text


def test_a_typed_text_is_highlighted_and_stays_text(page, opinion_model):
    text = f"{TEXTS[0]} <img src=x>"
    first, *_ = tdbert.pipeline(opinion_model)(text)
    page.get_by_role("textbox", name="Text", exact=True).fill(text)
    page.get_by_role("button", name="Read it").click()
    expect(page.locator("#marked")).to_contain_text(f"{first['opinions'][0]['label']} opinion", **SLOW)
    expect(page.locator("#marked")).to_contain_text("<img src=x>")
    expect(page.locator("#found")).to_contain_text(first["opinions"][0]["text"])


@pytest.fixture
def events(opinion_model, tmp_path, monkeypatch):
    """Makes a report as the demo's process does, and gives the last event of each kind."""

    def call(content, **options):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "a.csv").write_bytes(content)
        options = {"output": "report.html", "model": opinion_model, "topics": "none", **options}
        sent = {}
        copy_context().run(make_report, partial(tdbert.report, "./a.csv", **options), LABELS, sent.__setitem__)
        return sent

    return call


@pytest.mark.parametrize(
    ("content", "options", "about", "cure"),
    [
        (b"a,b\n1,2\n3,4\n", {}, "text_column", "with “Text”"),
        ("text\ntrès bon\n".encode("cp1252"), {}, "encoding", "with “Encoding”"),
        (b"text\ncold soup\n", {"date_order": "dmy"}, "date_order", "with “Date”"),
        (b"text\ncold soup\n", {"rating_column": "stars"}, None, "“Rating”"),
        (b"text,shop\ncold soup,a\nhot soup,b,c\n", {}, "skip_bad_rows", "“Skip bad rows”"),
        (b"text,day\ncold soup,01/02/2024\n", {"date_column": "day"}, "date_order", "dmy under “Date order”"),
    ],
)
def test_a_reports_refusals_come_out_naming_controls(events, content, options, about, cure):
    refusal = events(content, **options)["refusal"]
    assert cure in refusal.for_visitor() and not re.search(r"--\w|`|its log", refusal.for_visitor())
    assert about in (None, refusal.option)


def test_a_report_sends_its_progress_and_advice(events):
    assert events(b"text,stars\ncold soup,1\nrude staff,2\nfine wine,5\n", rating_column="stars") == {
        "progress": (3, 3),
        "advice": ("topics", "For what complaints cost, use auto under “Topics”."),
    }


def test_of_a_crash_only_the_kind_is_sent(events, monkeypatch):
    monkeypatch.setattr(tdbert, "report", lambda *_, **__: {}["/srv/models"])
    assert events(b"") == {"crash": "KeyError"}


def test_an_upload_gets_its_report(page, home, tmp_path):
    content = "\n".join(["id;Comment", *(f'{number};"{text}"' for number, text in enumerate(TEXTS))]).encode()
    page.get_by_role("tab", name="A file").click()
    page.locator("#upload input").set_input_files(
        {"name": "-my reviews.csv", "mimeType": "text/csv", "buffer": content}
    )
    expect(page.locator("#upload .file-preview")).to_be_visible(**SLOW)
    page.get_by_role("textbox", name="Topics").fill("soup, staff")
    page.get_by_role("button", name="Make the report").click()
    expect(page.get_by_text("Loading the model")).to_be_visible(**SLOW)
    with page.expect_download(**SLOW) as saving:
        page.get_by_role("link", name="Workbook").click(**SLOW)
    saving.value.save_as(tmp_path / "report.xlsx")
    cells = {cell for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx") for row in sheet.values for cell in row}
    assert {"soup", "staff"} <= cells
    with page.expect_popup() as opening:
        page.get_by_role("link", name="Open the report").click()
    expect(opening.value.locator("#totals .count").first).to_have_text("48", **SLOW)
    assert "my reviews.csv" in opening.value.content() and str(home) not in opening.value.content()
    assert len(list(home.glob("tdbert-demo-*/results/*"))) == 1
