"""Atomic outputs. A run locks ("claims") its output, writes to a draft folder, and commits the draft when complete."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from tdbert.options import OptionError, option

PathLike = str | os.PathLike[str]

_FOLDER_WORK = ".tdbert.partial"
# Windows' codes for "access denied", which replacing an open file gives, and for sharing and lock violations.
_WINDOWS_LOCKS = (5, 32, 33)


class Output:
    """Files in one folder that this run alone may write.

    Attributes:
        work: Holds the lock and the draft. Other files that a run saves there are kept after it ends.
        draft: Where the new files are written, under the names that they will have in `folder`.
    """

    def __init__(self, folder: Path, work: Path, link_targets: dict[Path, Path] | None = None) -> None:
        self.folder, self.work, self.draft = folder, work, work / "draft"
        self._link_targets = link_targets or {}  # An output that is a symbolic link is written where it points.
        self._earlier, self._discarded = work / "earlier", work / "discarded"  # Backups of the replaced files.
        # Has each new file's size and time, so that a rollback leaves alone a file that somebody has saved since.
        self._journal = work / "commit.json"

    def commit(self, last: str, stale: Iterable[str | Path] = ()) -> None:
        """Put the draft's files in place, and remove the `stale` ones. If that fails, all stays as it was.

        The file named `last` is removed first and replaced last, so that a mix of two runs never looks complete.
        """
        new = sorted(_files_in(self.draft), key=lambda name: name == Path(last))
        for name in new:
            _finish_draft(self.draft / name, self._place(name))
        earlier = [name for name in dict.fromkeys((*reversed(new), *map(Path, stale))) if self._place(name).is_file()]
        try:
            write_json(self._journal, {name.as_posix(): _stamp(self.draft / name) for name in new})
            for name in earlier:
                _move(self._place(name), self._earlier / name)
            for name in new:
                _move(self.draft / name, self._place(name))
        except BaseException:
            self.clear()
            raise
        self._discard_earlier()
        for parent in {self._place(name).parent for name in earlier if name.parent != Path()}:  # Emptied subfolders.
            with suppress(OSError):
                parent.rmdir()

    def clear(self) -> None:
        """Drop the draft, and undo an unfinished commit. A file that has been saved since then stays as it is."""
        stamps = json.loads(self._journal.read_bytes()) if self._journal.exists() else {}
        placed = {Path(name): stamp for name, stamp in stamps.items()}
        if not placed or _files_in(self.draft):  # Otherwise the commit had moved every file, and it stands.
            for name, stamp in placed.items():
                has_left_draft = not (self.draft / name).exists()
                if has_left_draft and _stamp(self._place(name)) == stamp:
                    with _explaining_locks(self._place(name)):
                        self._place(name).unlink()
            last = next(reversed(placed), None)
            for name in sorted(_files_in(self._earlier), key=lambda name: name == last):
                if not self._place(name).exists():
                    _move(self._earlier / name, self._place(name))
        self._discard_earlier()
        shutil.rmtree(self.draft, ignore_errors=True)

    def _place(self, name: Path) -> Path:
        return self._link_targets.get(name, self.folder / name)

    def _discard_earlier(self) -> None:
        """Delete the backups. They are renamed first, so that `clear` never restores one that could not be deleted."""
        if self._earlier.exists():
            self._discarded.mkdir(exist_ok=True)
            self._earlier.rename(self._discarded / uuid.uuid4().hex)
        self._journal.unlink(missing_ok=True)
        shutil.rmtree(self._discarded, ignore_errors=True)


def _files_in(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file() or path.is_symlink()]


def _stamp(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else None


def _move(source: Path, target: Path) -> None:
    """Move a file, or change nothing. `shutil.move` leaves a copy behind if Windows refuses to rename an open file."""
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder, where a file must go. Move it away.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with _explaining_locks(source):
        try:
            os.replace(source, target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _move_between_disks(source, target)


def _move_between_disks(source: Path, target: Path) -> None:
    """Copy and delete. An output may be a link to another file system, where `os.replace` fails."""
    copy = target.with_name(f".{target.name}.copy")
    try:
        shutil.copyfile(source, copy)
        _flush(copy)
        shutil.copystat(source, copy)
        os.replace(copy, target)
    finally:
        copy.unlink(missing_ok=True)
    try:
        source.unlink()
    except OSError:
        target.unlink()
        raise


@contextmanager
def _explaining_locks(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        if getattr(error, "winerror", None) not in _WINDOWS_LOCKS:
            raise
        raise PermissionError(
            f"{path} is open in another program, such as Excel, or is read-only. Close it and try again."
        ) from None


@contextmanager
def claim_files(paths: Sequence[Path], *, overwrite: bool, inputs: Iterable[PathLike | None] = ()) -> Iterator[Output]:
    """Claim the file that the `output` option names, and any others beside it."""
    another = f"Choose another {option('output')}."
    for source in (Path(name).expanduser() for name in inputs if name):
        if any(path.exists() and source.exists() and path.samefile(source) for path in paths):
            raise OptionError("output", f"{source} is the input itself, and would be replaced. {another}")
    if folder := next(filter(Path.is_dir, paths), None):
        raise OptionError("output", f"{folder} is a folder. Give {option('output')} a file name.")

    def existing() -> str:
        return next((f"{path} already exists" for path in paths if path.exists()), "")

    main = paths[0]
    # A pipe, a device or a link to an open file, such as /dev/stdout, cannot be replaced, so the result is copied in.
    if main.exists() and (not main.is_file() or (main.is_symlink() and main.parts[1:2] in [("dev",), ("proc",)])):
        _check_overwrite(existing(), "output", overwrite)
        with TemporaryDirectory() as scratch, claim_files([Path(scratch, main.name)], overwrite=True) as output:
            yield output
            main.write_bytes((output.folder / main.name).read_bytes())
        return
    link_targets = {Path(path.name): path.resolve() for path in paths if path.is_symlink()}
    with _claim(Output(main.parent, work_folder(main), link_targets), main, "output") as output:
        _check_overwrite(existing(), "output", overwrite)
        yield output


def claim_file(stack: ExitStack, path: PathLike | None, overwrite: bool, inputs: Iterable[PathLike]) -> Path | None:
    """Claim an optional file, and return the path of its draft. It is committed if `stack` closes without an error."""
    if path is None:
        return None
    path = Path(path).expanduser()
    output = stack.enter_context(claim_files([path], overwrite=overwrite, inputs=inputs))

    def commit_on_success(error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            output.commit(path.name)

    stack.push(commit_on_success)
    return output.draft / path.name


def work_folder(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def any_files(folder: Path) -> str:
    """Say that a folder is not empty, if so."""
    return f"{folder} is not empty" if any(path.name != _FOLDER_WORK for path in folder.iterdir()) else ""


@contextmanager
def claim_folder(folder: Path, *, overwrite: bool, holds: Callable[[Path], str] = any_files) -> Iterator[Output]:
    """Claim `output_dir`. `holds(folder)` describes any contents that need `overwrite`, or returns "" if none do."""
    check_folder(folder)
    with _claim(Output(folder, folder / _FOLDER_WORK), folder, "output_dir") as output:
        _check_overwrite(holds(folder), "output_dir", overwrite)
        yield output


def check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file, where a folder is needed. Choose another {option('output_dir')}.")


@contextmanager
def locked(path: Path, *, wait: bool = False) -> Iterator[bool]:
    """Hold a lock file, and yield whether the lock was acquired. A process that dies loses its locks."""
    lock = FileLock(path)
    with suppress(Timeout):
        lock.acquire(blocking=wait)
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary file, which then atomically replaces `path`. Unlike `claim_file`, this takes no lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        _finish_draft(draft, path)
        with _explaining_locks(path):
            os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as draft:
        text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


@contextmanager
def _claim(output: Output, name: Path, option_name: str) -> Iterator[Output]:
    made = [output.work, *(path for path in output.work.parents if not path.exists())]
    output.work.mkdir(parents=True, exist_ok=True)
    lock = output.work / "lock"
    try:
        with locked(lock) as is_ours:
            if not is_ours:
                made.clear()
                cure = f"Wait for it, or choose another {option(option_name)}."
                raise OptionError(option_name, f"Another run is writing {name}. {cure}")
            try:
                output.clear()  # What a killed run left.
                output.draft.mkdir()
                yield output
            except OSError as error:
                if error.strerror and not error.filename:  # A full disk names no file.
                    error.filename = str(name)
                raise
            finally:
                output.clear()
                if os.name != "nt":  # Delete it while it is held, so that no other run locks a deleted file.
                    lock.unlink(missing_ok=True)
    finally:
        with suppress(OSError):
            if made and os.name == "nt":  # Windows refuses this if another run has the file open by now.
                lock.unlink(missing_ok=True)
            for folder in made:
                folder.rmdir()


def _check_overwrite(cause: str, option_name: str, overwrite: bool) -> None:
    if cause and not overwrite:
        raise FileExistsError(f"{cause}. Choose another {option(option_name)}, or pass {option('overwrite', True)}.")


def _flush(path: Path) -> None:
    with path.open("r+b") as stream:
        os.fsync(stream.fileno())


def _finish_draft(draft: Path, path: Path) -> None:
    """Flush a draft to disk, and give it the permissions of any file that it will replace."""
    _flush(draft)
    if path.is_file():
        shutil.copymode(path, draft)
