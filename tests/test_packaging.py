"""The package, built and installed as a user would get it, and run from outside the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import requires
from pathlib import Path

import pytest
from venvs import run

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "src/tdbert": "tdbert",
    "src/tdbert_cli": "tdbert_cli",
    **{name: f"tdbert/{name}" for name in ("modeling", "dataset_scripts", "model_cards")},
}
PIP = (sys.executable, "-m", "pip")
OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index", "--quiet")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A clean copy of the sources: a leftover build folder would hide a missing file."""
    copy = tmp_path_factory.mktemp("source")
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, shutil.copytree(source, folder / "source"))
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file(source, wheel):
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


def test_the_wheel_trains_with_only_its_declared_requirements(wheel, make_venv, encoder_dir, tmp_path):
    python = make_venv(*(line for line in requires("tdbert") if "extra ==" not in line))
    run(*PIP, "--python", python, "install", *OFFLINE, wheel)

    flags = ("--model_name_or_path", encoder_dir, "--dataset_name", "sample", "--max_steps", "2")
    run(python.with_name("tdbert"), "train", "--output_dir", "model", *flags, cwd=tmp_path)

    assert json.loads((tmp_path / "model" / "metrics.json").read_text())["num_targets"] > 100
    refused = subprocess.run(
        [python.with_name("tdbert"), "evaluate", "model"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (refused.returncode, refused.stderr.count("\n"), "--test_file" in refused.stderr) == (1, 1, True)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_git_address_builds_the_same_files_as_the_wheel(source, wheel, tmp_path):
    clone = shutil.copytree(source, tmp_path / "repository")
    shutil.copy(ROOT / ".gitignore", clone)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *command, cwd=clone)
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, f"git+{clone.as_uri()}")

    ours, theirs = (zipfile.ZipFile(path) for path in (wheel, next(tmp_path.glob("*.whl"))))
    assert {item.filename: item.CRC for item in theirs.filelist} == {item.filename: item.CRC for item in ours.filelist}
