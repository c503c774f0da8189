"""A Hub on the loopback interface, and Python processes whose real `huggingface_hub` client talks to it."""

import base64
import hashlib
import json
import os
import re
import subprocess
import textwrap
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import yaml

USER = "me"
TOKEN, OTHER_TOKEN, READ_TOKEN = "hf_dummy_write", "hf_dummy_other", "hf_dummy_read"
_ROLES = {TOKEN: "write", OTHER_TOKEN: "write", READ_TOKEN: "read"}
_REPO = r"/api/(model|dataset)s/([^/]+/[^/]+)"
DROP = "drop the connection"
_HUB_ID = re.compile(r"(?:[\w-]+/)?[\w.-]+", re.ASCII)
_LANGUAGE = re.compile(r"[a-z]{2,3}|code|multilingual")


def card_errors(text):
    """Say what the Hub would refuse in a card's metadata."""
    header = re.match(r"\s*---\n(.*?)\n---\n", text, re.DOTALL)
    metadata = (yaml.safe_load(header[1]) if header else None) or {}
    results = [result for model in metadata.get("model-index", ()) for result in model["results"]]
    checked = [("dataset.type", result["dataset"]["type"], _HUB_ID) for result in results]
    for name, rule in {"base_model": _HUB_ID, "datasets": _HUB_ID, "language": _LANGUAGE}.items():
        values = metadata.get(name, [])
        checked += [(name, value, rule) for value in (values if isinstance(values, list) else [values])]
    return [
        f'"{name}" with value "{value}" fails to match the required pattern'
        for name, value, rule in checked
        if not (isinstance(value, str) and rule.fullmatch(value))
    ]


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    branches: dict = field(default_factory=dict)

    def files(self, revision="main"):
        return self.commits[self.branches.get(revision, revision)]

    def commit(self, files, branch="main"):
        sha = hashlib.sha1(os.urandom(8)).hexdigest()
        self.commits[sha], self.branches[branch] = files, sha
        return sha


class Refusal(Exception):
    """A status, and perhaps the Hub's code for it."""


class BadCard(Exception):
    """The errors in a card's metadata."""


class FakeHub(ThreadingHTTPServer):
    """Keeps repositories in memory. `failures` maps a part of a path to the status that its requests get, or `DROP`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.failures, self.requests = {}, {}, []

    def add(self, repo_id, files=None, *, private=True, kind="model"):
        repo = self.repos[kind, repo_id] = Repo(private)
        repo.commit({".gitattributes": b"", **{name: text.encode() for name, text in (files or {}).items()}})
        return repo

    def repo(self, name, kind="model"):
        return self.repos[kind, f"{USER}/{name}"]

    def card(self, name, revision="main"):
        return self.repo(name).files(revision)["README.md"].decode()

    def environment(self, home):
        kept = {
            name: value for name, value in os.environ.items() if not re.match(r"HF_|HUGGING|.*_PROXY$", name.upper())
        }
        return kept | {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }


@contextmanager
def serve():
    with FakeHub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.server.requests.append((self.command, path, self.token))
        self.extra = {}
        if any(part in path and status == DROP for part, status in self.server.failures.items()):
            return
        try:
            status, content = 200, self.route(path)
        except BadCard as refusal:
            status, content = 400, {"errors": [{"message": message} for message in refusal.args]}
        except Refusal as refusal:
            status, content = refusal.args[0], {"error": "Refused by the test server"}
            self.extra["X-Error-Code"] = "".join(refusal.args[1:])
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **self.extra}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass

    def route(self, path):
        for part, status in self.server.failures.items():
            if part in path:
                raise Refusal(status)
        for pattern, answer in {
            "/api/whoami-v2": self.whoami,
            "/api/repos/create": self.create,
            "/api/validate-yaml": self.validate,
            _REPO + "(?:/revision/(.+))?": self.info,
            _REPO + "/auth-check/write": self.check,
            _REPO + "/tree/([^/]+)(?:/(.+))?": self.tree,
            _REPO + "/branch/(.+)": self.branch,
            _REPO + "/preupload/.+": self.preupload,
            _REPO + "/commit/(.+)": self.commit,
            "/(?:(dataset)s/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)": self.download,
        }.items():
            if match := re.fullmatch(pattern, path):
                return answer(*(part and unquote(part) for part in match.groups()))
        raise Refusal(404)

    def find(self, kind, repo_id, revision=None):
        repo = self.server.repos.get((kind or "model", repo_id))
        if repo is None or (repo.private and self.token not in _ROLES):
            raise Refusal(404 if self.token in _ROLES else 401, "RepoNotFound")
        sha = repo.branches.get(revision or "main", revision)
        if sha not in repo.commits:
            raise Refusal(404, "RevisionNotFound")
        self.extra["X-Repo-Commit"] = sha
        return repo, sha

    def address(self, kind, repo_id):
        return f"{self.server.url}/datasets/{repo_id}" if kind == "dataset" else f"{self.server.url}/{repo_id}"

    def validate(self):
        if errors := card_errors(json.loads(self.body)["content"]):
            raise BadCard(*errors)
        return {}

    def whoami(self):
        if self.token not in _ROLES:
            raise Refusal(401)
        return {"name": USER, "orgs": [], "auth": {"accessToken": {"role": _ROLES[self.token]}}}

    def check(self, kind, repo_id):
        if self.whoami()["auth"]["accessToken"]["role"] != "write" or not repo_id.startswith(f"{USER}/"):
            raise Refusal(403)
        return {}

    def create(self):
        asked = json.loads(self.body)
        kind, repo_id = asked.get("type", "model"), f"{asked.get('organization') or USER}/{asked['name']}"
        self.check(kind, repo_id)
        if (kind, repo_id) not in self.server.repos:  # As on the Hub, one that exists keeps its visibility.
            self.server.add(repo_id, private=asked.get("visibility") == "private" or asked.get("private"), kind=kind)
        return {"url": self.address(kind, repo_id)}

    def info(self, kind, repo_id, revision):
        repo, sha = self.find(kind, repo_id, revision)
        siblings = [{"rfilename": name} for name in repo.files(sha)]
        return {"id": repo_id, "sha": sha, "private": bool(repo.private), "siblings": siblings}

    def tree(self, kind, repo_id, revision, folder):
        repo, sha = self.find(kind, repo_id, revision)
        if folder:
            raise Refusal(404, "EntryNotFound")
        return [
            {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for name, content in repo.files(sha).items()
        ]

    def branch(self, kind, repo_id, name):
        self.check(kind, repo_id)
        repo, sha = self.find(kind, repo_id)
        repo.branches.setdefault(name, sha)
        return {}

    def preupload(self, kind, repo_id):
        # "regular" puts every file in the commit itself, so neither LFS nor Xet storage is needed.
        asked = json.loads(self.body)
        ignored = asked.get("gitIgnore", "").split()
        paths = (file["path"] for file in asked["files"])
        return {"files": [{"path": path, "uploadMode": "regular", "shouldIgnore": path in ignored} for path in paths]}

    def commit(self, kind, repo_id, revision):
        self.check(kind, repo_id)
        repo, sha = self.find(kind, repo_id, revision)
        files = dict(repo.files(sha))
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile" and files.pop(line["value"]["path"], None) is None:
                raise Refusal(404, "EntryNotFound")
        address = self.address(kind, repo_id)
        sha = repo.commit(files, "refs/pr/1" if "create_pr=1" in self.path else revision)
        return {"commitUrl": f"{address}/commit/{sha}", "commitOid": sha, "pullRequestUrl": f"{address}/discussions/1"}

    def download(self, kind, repo_id, revision, name):
        repo, sha = self.find(kind, repo_id, revision)
        if name not in repo.files(sha):
            raise Refusal(404, "EntryNotFound")
        self.extra["ETag"] = f'"{hashlib.sha1(repo.files(sha)[name]).hexdigest()}"'
        return repo.files(sha)[name]


_WORKER = """
import io, json, os, sys, time, traceback
time.sleep = lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.01))  # The client waits 23 s over a 503.
requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
printed = sys.stdout = sys.stderr = io.StringIO()
for line in requests:
    code, names, folder = json.loads(line)
    os.chdir(folder)
    error = None
    try:
        exec(code, names)
    except SystemExit as stop:
        error = str(stop.code)
    except Exception:
        error = traceback.format_exc()
    print(json.dumps({"result": names.get("result"), "error": error, "output": printed.getvalue()}), file=replies)
    replies.flush()
    printed.seek(0)
    printed.truncate()
"""


class Client:
    """A Python process that runs pieces of code. The endpoint is fixed on import, and importing takes seconds."""

    def __init__(self, python, hub, home):
        self.folder = home
        self.process = subprocess.Popen(
            [str(python), "-I", "-c", _WORKER],
            env=hub.environment(home),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def attempt(self, code, **names):
        """Run code with these variables. Gives its `result` variable, its `output` and its `error`, if any."""
        print(json.dumps([textwrap.dedent(code), names, self.folder], default=str), file=self.process.stdin, flush=True)
        return SimpleNamespace(**json.loads(self.process.stdout.readline()))

    def run(self, code, **names):
        done = self.attempt(code, **names)
        assert done.error is None, f"{done.output[-2000:]}\n{done.error}"
        return done

    def command(self, *arguments, token=TOKEN):
        """Run `tdbert`. Its `error` is the message that it exits with."""
        code = """
            import os, unittest.mock, tdbert_cli
            with unittest.mock.patch.dict(os.environ, HF_TOKEN=token):
                tdbert_cli.main(arguments)
        """
        done = self.attempt(code, arguments=[str(argument) for argument in arguments], token=token)
        assert "Traceback" not in (done.error or ""), done.error
        return done


def code_blocks(markdown, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", markdown, re.MULTILINE | re.DOTALL)
