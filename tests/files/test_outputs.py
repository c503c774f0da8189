"""Claiming an output, and replacing it only with a whole one."""

import errno
import os
import threading
from pathlib import Path

import pytest
from reading import write

import tdbert
from tdbert.files.outputs import claim_files, claim_folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def commands(extractor, encoder_dir, tmp_path):
    """A call of each command that writes into `out`, and the name that it claims there."""
    out, texts = tmp_path / "out", write(tmp_path / "in.txt", "Great food.\nThe service was slow.\nA dim screen.")
    tdbert.predict(extractor, texts, output=tmp_path / "in.jsonl", targets="food,service")
    run = {"model_name_or_path": encoder_dir, "max_steps": 1, "save_strategy": "no", "overwrite": True}
    return {
        "train": ("", lambda: tdbert.train(out, dataset_name="sample", **run)),
        "adapt": ("", lambda: tdbert.adapt(texts, output_dir=out, **run)),
        "export": ("", lambda: tdbert.export(extractor, output_dir=out, overwrite=True)),
        "datasets": ("", lambda: tdbert.datasets("sample", output_dir=out, overwrite=True)),
        "analyze": ("", lambda: tdbert.analyze(encoder_dir, output_dir=out, overwrite=True)),
        "evaluate": (
            "m.json",
            lambda: tdbert.evaluate(extractor, dataset_name="sample", output=out / "m.json", overwrite=True),
        ),
        "predict": ("p.csv", lambda: tdbert.predict(extractor, texts, output=out / "p.csv", overwrite=True)),
        "report": ("r.html", lambda: tdbert.report(tmp_path / "in.jsonl", output=out / "r.html", overwrite=True)),
    }


def test_no_command_writes_an_output_that_another_run_holds(commands, tmp_path):
    out = tmp_path / "out"
    for name, call in commands.values():
        claim = claim_files([out / name], overwrite=False) if name else claim_folder(out, overwrite=False)
        with claim as first:
            (first.draft / "mine").touch()
            with pytest.raises(ValueError, match="Another run is writing"):
                call()
            assert (first.draft / "mine").exists()
    assert not out.exists()


@pytest.mark.parametrize("command", ["train", "adapt", "datasets", "evaluate", "predict", "report"])
def test_a_full_disk_leaves_the_earlier_result_as_it_was(commands, tmp_path, monkeypatch, command):
    def full(descriptor):
        if "draft" in os.readlink(f"/proc/self/fd/{descriptor}"):
            raise OSError(errno.ENOSPC, "No space left on device")

    if not Path("/proc/self/fd").exists():
        pytest.skip("needs /proc")
    call = commands[command][1]
    call()
    for path in filter(Path.is_file, (tmp_path / "out").rglob("*")):
        path.write_bytes(path.read_bytes() + b" ")  # So that a new file would differ.
    before = contents(tmp_path / "out")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left on device: .*out"):
        call()
    # `predict` keeps its blocks, to resume from.
    assert {name: data for name, data in contents(tmp_path / "out").items() if ".partial" not in name} == before


@pytest.mark.parametrize("failing", range(6))
def test_a_file_that_cannot_be_moved_undoes_the_moves_before_it(tmp_path, monkeypatch, failing):
    calls, move = iter(range(100)), os.replace

    def flaky(source, target):
        if next(calls) == failing:
            raise PermissionError("open in Excel")
        move(source, target)

    for name in ("a", "b", "stale"):
        write(tmp_path / name, f"old {name}")
    before = contents(tmp_path)
    monkeypatch.setattr(os, "replace", flaky)
    with pytest.raises(PermissionError), claim_folder(tmp_path, overwrite=True) as output:
        write(output.draft / "a", "new"), write(output.draft / "b", "new")
        output.commit("a", stale=["stale"])
    assert contents(tmp_path) == before


@pytest.mark.skipif(os.name == "nt", reason="needs links, modes and pipes")
def test_a_link_keeps_its_target_a_file_its_permissions_and_a_pipe_is_written_through(tmp_path):
    def replace(path):
        with claim_files([path], overwrite=True) as output:
            write(output.draft / path.name, "new")
            output.commit(path.name)

    write(tmp_path / "real", "old").chmod(0o600)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    replace(tmp_path / "link")
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o600)

    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=replace, args=[tmp_path / "pipe"])
    writer.start()
    assert (tmp_path / "pipe").read_text() == "new"
    writer.join()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "pipe", "real"]


@pytest.mark.parametrize("moves", range(5))
def test_files_that_a_commit_could_not_put_back_return_with_the_next_claim(tmp_path, monkeypatch, moves):
    for name in "ab":
        (tmp_path / name).write_text("old")
    before, move, left = contents(tmp_path), os.replace, iter(range(moves))

    def move_until_full(*paths):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        move(*paths)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "replace", move_until_full)
        with claim_folder(tmp_path, overwrite=True) as output:
            for name in "ab":
                (output.draft / name).write_text("new")
            output.commit("b")
    with pytest.raises(FileExistsError), claim_folder(tmp_path, overwrite=False):
        pass
    assert contents(tmp_path) == before


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_an_open_file_is_written_through(tmp_path):
    with (tmp_path / "m.json").open("w") as stream:
        path = Path(f"/dev/fd/{stream.fileno()}")
        with claim_files([path], overwrite=True) as output:
            (output.draft / path.name).write_text("new")
            output.commit(path.name)
    assert contents(tmp_path) == {"m.json": b"new"}


def test_a_model_outlasts_a_failure_in_scoring_unless_it_would_replace_another(commands, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tdbert.training.fine_tuning.score_records", interrupt)
    out, (_, train) = tmp_path / "out", commands["train"]
    with pytest.raises(KeyboardInterrupt):
        train()
    assert tdbert.pipeline(out)("good food", targets=["food"])[0]["label"]
    (out / "config.json").write_text("earlier")
    before = contents(out)
    with pytest.raises(KeyboardInterrupt):
        train()
    assert contents(out) == before
