"""Replacing outputs where an open file cannot be moved, where a link leads to another disk, and after a kill."""

import errno
import os
from pathlib import Path

import pytest
from reading import write, write_jsonl

import tdbert
from tdbert.files.outputs import Output, claim_files, work_folder, write_json


def contents(folder):
    """Every file's text, and `None` for every folder, so that a stranded one shows."""
    paths = folder.rglob("*")
    return {path.relative_to(folder).as_posix(): path.read_text() if path.is_file() else None for path in paths}


@pytest.fixture
def open_files(monkeypatch, tmp_path):
    """Paths that, as on Windows, can be read but not renamed, replaced or deleted. `other` is a disk of its own."""
    paths = set()

    def refuse(path, code):
        if Path(path) in paths:
            error = PermissionError(errno.EACCES, "The process cannot access the file", str(path))
            error.winerror = code
            raise error

    def renaming(rename):
        def move(source, target):
            if len({Path(path).parent.resolve().is_relative_to(tmp_path / "other") for path in (source, target)}) > 1:
                raise OSError(errno.EXDEV, "The system cannot move the file to a different disk drive")
            refuse(source, 32)
            refuse(target, 5)
            rename(source, target)

        return move

    def delete(path, unlink=os.unlink, **options):
        refuse(path, 32)
        unlink(path, **options)

    monkeypatch.setattr(os, "replace", renaming(os.replace))
    monkeypatch.setattr(os, "rename", renaming(os.rename))
    monkeypatch.setattr(os, "unlink", delete)
    return paths


def replace(folder, *names, stale=()):
    with claim_files([folder / name for name in names], overwrite=True) as output:
        for name in names:
            write(output.draft / name, "new")
        output.commit(names[0], stale=stale)


def test_pick_never_puts_an_old_sheet_over_saved_corrections(tmp_path, open_files):
    predictions = write_jsonl(tmp_path / "p.jsonl", [{"text": "We came on Monday.", "predictions": []}])
    sheet = write(tmp_path / "check.xlsx", "unchecked")
    open_files.add(sheet)
    with pytest.raises(PermissionError, match=r"check\.xlsx is open in another program"):
        tdbert.pick(predictions, output=sheet, overwrite=True)
    assert contents(tmp_path).keys() == {"p.jsonl", "check.xlsx"}
    write(sheet, "corrected")
    open_files.clear()
    with pytest.raises(FileExistsError):
        tdbert.pick(predictions, output=sheet)
    assert sheet.read_text() == "corrected"


@pytest.mark.parametrize("name", ["page", "workbook", "stale"])
def test_one_open_file_leaves_all_as_they_were(tmp_path, open_files, name):
    before = {file: write(tmp_path / file, f"old {file}").read_text() for file in ("page", "workbook", "stale")}
    open_files.add(tmp_path / name)
    with pytest.raises(PermissionError, match=f"{name} is open in another program"):
        replace(tmp_path, "page", "workbook", "added", stale=["stale"])
    assert contents(tmp_path) == before


def test_a_single_open_file_is_named(tmp_path, open_files):
    open_files.add(write(tmp_path / "run.json", "old"))
    with pytest.raises(PermissionError, match=r"run\.json is open in another program"):
        write_json(tmp_path / "run.json", {})
    assert contents(tmp_path) == {"run.json": "old"}


@pytest.mark.skipif(os.name == "nt", reason="needs links")
@pytest.mark.parametrize("opened", ["other/real", "beside"])
def test_a_link_to_another_disk_is_written_through_or_left_whole(tmp_path, open_files, opened):
    (tmp_path / "other").mkdir()
    (tmp_path / "link").symlink_to(write(tmp_path / "other/real", "old"))
    write(tmp_path / "beside", "old")
    open_files.add(tmp_path / opened)
    with pytest.raises(PermissionError, match="open in another program"):
        replace(tmp_path, "link", "beside")
    assert contents(tmp_path) == {"other": None, "other/real": "old", "link": "old", "beside": "old"}
    open_files.clear()
    replace(tmp_path, "link", "beside")
    assert contents(tmp_path) == {"other": None, "other/real": "new", "link": "new", "beside": "new"}
    assert (tmp_path / "link").is_symlink()


@pytest.mark.parametrize("saved", [None, "page", "workbook"])
@pytest.mark.parametrize("moves", range(1, 7))
def test_after_a_kill_there_is_one_runs_result_and_whatever_was_saved_since(tmp_path, monkeypatch, moves, saved):
    output = Output(tmp_path, work_folder(tmp_path / "page"))
    output.draft.mkdir(parents=True)
    for name in ("page", "workbook"):
        write(tmp_path / name, "old")
    for name in ("page", "workbook", "added"):
        write(output.draft / name, "new")
    left = iter(range(moves - 1))

    def move_and_die(source, target, move=os.replace):
        move(source, target)
        if next(left, None) is None:
            raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "replace", move_and_die)
        patch.setattr(Output, "clear", lambda _: None)
        output.commit("page")
    # The journal, two files out and three in: the sixth move is the last.
    expected = dict.fromkeys(("page", "workbook", "added"), "new") if moves == 6 else {"page": "old", "workbook": "old"}
    if saved:
        expected[saved] = write(tmp_path / saved, "corrected").read_text()
    with pytest.raises(FileExistsError), claim_files([tmp_path / "page"], overwrite=False):
        pass
    assert contents(tmp_path) == expected


def test_a_copy_that_an_older_version_stranded_is_not_restored(tmp_path):
    sheet = write(tmp_path / "check.xlsx", "corrected")
    (tmp_path / "check.xlsx.partial/earlier").mkdir(parents=True)
    write(tmp_path / "check.xlsx.partial/earlier/check.xlsx", "unchecked")
    with pytest.raises(FileExistsError), claim_files([sheet], overwrite=False):
        pass
    assert contents(tmp_path) == {"check.xlsx": "corrected"}
