"""Downloads, from a loopback server that stands in for the pinned addresses."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import datasets
import pytest
from huggingface_hub import get_session

from tdbert.dataset_scripts import sources
from tdbert.dataset_scripts.corpora import CORPORA, load_corpus
from tdbert.dataset_scripts.towe import OPINION_FOLDERS

PINNED = sources.SOURCES
TWEET = b"$T$ rocks\nAda\n1\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = [], 200, TWEET
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address, sha256 = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(TWEET).hexdigest()
        monkeypatch.setattr(
            sources, "SOURCES", {name: {"url": f"{address}/{name}", "sha256": sha256} for name in PINNED}
        )
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
        monkeypatch.delenv("TDBERT_DATA_DIR", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_only_if_the_cached_copy_is_damaged(server, tmp_path):
    assert load_corpus("twitter")["train"][0]["text"] == "Ada rocks"
    load_corpus("twitter")
    assert server.requests == ["/twitter/train.raw", "/twitter/test.raw"]
    (tmp_path / "tdbert/twitter/test.raw").write_bytes(TWEET[:5])
    assert load_corpus("twitter")["test"][0]["text"] == "Ada rocks"
    assert server.requests[2:] == ["/twitter/test.raw"]
    assert sorted(path.name for path in (tmp_path / "tdbert/twitter").iterdir()) == ["test.raw", "train.raw"]


def test_a_download_with_the_wrong_hash_is_refused_and_not_kept(server, tmp_path):
    server.body = TWEET.replace(b"1", b"0")
    with pytest.raises(OSError, match=r"twitter/train\.raw has the wrong SHA-256"):
        load_corpus("twitter")
    assert not list(tmp_path.iterdir())


def test_a_failed_download_says_which_file_to_put_where_and_doing_so_works(server, tmp_path):
    server.status = 503
    place = tmp_path / "tdbert/twitter/train.raw"
    with pytest.raises(ConnectionError, match=rf"503.*Save http://\S+/twitter/train\.raw as {re.escape(str(place))}"):
        load_corpus("twitter")
    place.parent.mkdir(parents=True)
    place.write_bytes(TWEET)
    place.with_name("test.raw").write_bytes(TWEET)
    assert len(load_corpus("twitter")["train"]) == 1


def test_offline_mode_makes_no_request(server, monkeypatch):
    monkeypatch.setattr(sources, "is_offline_mode", lambda: True)
    with pytest.raises(ConnectionError, match=r"twitter/train\.raw is needed.*HF_HUB_OFFLINE.*TDBERT_DATA_DIR"):
        load_corpus("twitter")
    assert server.requests == []


def test_a_data_folder_that_lacks_a_file_says_where_it_belongs(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TDBERT_DATA_DIR", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=re.escape(str(tmp_path / "mams/train.xml"))):
        load_corpus("mams")
    assert server.requests == []


def test_every_corpus_file_is_pinned_to_a_commit_and_a_hash():
    benchmarks = [corpus for corpus in CORPORA.values() if corpus.is_benchmark]
    named = {file for corpus in benchmarks for files in corpus.files.values() for file in files}
    named |= {f"{folder}/{split}.tsv" for folder in OPINION_FOLDERS.values() for split in ("train", "test")}
    # The others are read by `open_texts`, and by `benchmarks/feedback.py`.
    assert named == {name for name in PINNED if not name.startswith(("open/", "feedback/"))}
    for source in PINNED.values():
        assert re.fullmatch(r"https://.+/[0-9a-f]{40}/.+", source["url"])
        assert re.fullmatch(r"[0-9a-f]{64}", source["sha256"])


def test_downloads_go_through_the_hubs_client_and_its_certificates_but_without_a_token(server, monkeypatch):
    sent = []
    monkeypatch.setenv("HF_TOKEN", "hf_dummy")
    monkeypatch.setitem(get_session().event_hooks, "request", [sent.append])
    load_corpus("twitter")
    assert [(request.url.path, "authorization" in request.headers) for request in sent] == [
        ("/twitter/train.raw", False),
        ("/twitter/test.raw", False),
    ]
