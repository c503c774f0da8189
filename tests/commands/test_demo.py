"""The demo, as a server on loopback, with headless Chromium and HTTP clients."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import openpyxl
import pytest
from launching import free_port
from opinion_texts import make_records
from playwright.sync_api import expect

import tdbert
from tdbert.serving.answering import MAX_CHARACTERS, highlight

TEXTS = [record["text"] for record in make_records(48, 5)]
SLOW = {"timeout": 120_000}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("demo")


@pytest.fixture(scope="module")
def address(opinion_model, encoder_dir, home):
    port = free_port()
    flags = [f"--port={port}", "--max_upload_mb=1", "--precision=fp32", f"--topic_model={encoder_dir}"]
    command = [sys.executable, "-m", "tdbert", "demo", os.path.relpath(opinion_model, home), *flags]
    environment = {**os.environ, "TMPDIR": str(home), "GRADIO_ALLOWED_PATHS": str(home)}
    with subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline().startswith(f"Open http://127.0.0.1:{port}/ ")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
    assert server.returncode == 0 and not list(home.glob("tdbert-demo-*"))


@pytest.fixture(scope="module")
def client(address):
    with httpx.Client(base_url=f"{address}/gradio_api", trust_env=False, timeout=60) as own:
        yield own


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


def report_on(page, name, content):
    page.get_by_role("tab", name="A file").click()
    if (clear := page.get_by_role("button", name="Clear", exact=True)).count():
        clear.first.click()
    page.locator("#upload input").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
    expect(page.locator("#upload .file-preview")).to_be_visible(**SLOW)
    expect(page.locator("#outcome [role=alert], #outcome a")).to_have_count(0, **SLOW)
    page.get_by_role("button", name="Make the report").click()


def test_a_target_shows_within_the_clause_that_holds_it():
    clause = {"start": 0, "end": 13, "label": "negative"}
    found = [{"start": 8, "end": 11, "label": "neutral"}, {"start": None, "label": "negative", "opinions": [clause]}]
    assert highlight("lost my bag 😡!", found) == [
        ("lost my ", "negative opinion"),
        ("bag", "neutral target"),
        (" 😡", "negative opinion"),
        ("!", None),
    ]


def test_eight_clients_at_once_get_the_pipelines_answers(client, opinion_model):
    inputs = [*TEXTS, TEXTS[:5], {"text": "cold soup", "targets": ["soup"]}]
    alone = [ask(client, own).json()["data"][0] for own in inputs]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda own: ask(client, own).json()["data"][0], inputs)) == alone
    classify = tdbert.pipeline(opinion_model)
    assert any(alone) and alone == json.loads(json.dumps([classify(own) for own in inputs]))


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


def test_a_bad_file_gets_its_cause_and_a_good_one_its_report(page, home, tmp_path):
    report_on(page, "bad.csv", b"<b>a</b>,b\n1,2\n3,4\n")
    expect(page.locator("#outcome [role=alert]")).to_contain_text("name the column of reviews with “Text”", **SLOW)
    expect(page.locator("#outcome [role=alert]")).to_contain_text("<b>a</b>")

    page.get_by_role("textbox", name="Topics").fill("soup, staff")
    report_on(page, "-my reviews.csv", "\n".join(["id;Comment", *(f'1;"{text}"' for text in TEXTS)]).encode())
    expect(page.get_by_text("Loading the model")).to_be_visible(**SLOW)
    with page.expect_download(**SLOW) as saving:
        page.get_by_role("link", name="Workbook").click(**SLOW)
    saving.value.save_as(tmp_path / "report.xlsx")
    cells = {cell for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx") for row in sheet.values for cell in row}
    assert {"soup", "staff"} <= cells
    with page.expect_popup() as opening:
        page.get_by_role("link", name="Open the report").click()
    expect(opening.value.locator("#counts b").first).to_have_text("48", **SLOW)
    assert "my reviews.csv" in opening.value.content() and str(home) not in opening.value.content()
    assert len(list(home.glob("tdbert-demo-*/results/*"))) == 1
