"""Real virtual environments, filled with links to installed distributions so that they need no network."""

import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement


def linked_venv(folder, *requirements):
    venv.create(folder, symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", vars={"base": str(folder), "platbase": str(folder)})
    for installed in _closure(requirements):
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            link = Path(paths["purelib"], top)
            if not link.exists():
                link.symlink_to(installed.locate_file(top))
    return Path(paths["scripts"], "python")


def run(*command, **options):
    """Run a command to its end, and give its output. A failure shows what it printed."""
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )
    assert done.returncode == 0, f"{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def _closure(requirements):
    pending, seen = [Requirement(text) for text in requirements], set()
    while pending:
        requirement = pending.pop()
        if (key := (requirement.name, *sorted(requirement.extras))) in seen:
            continue
        seen.add(key)
        installed = distribution(requirement.name)
        yield installed
        for needed in map(Requirement, installed.requires or []):
            if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in {"", *requirement.extras}):
                pending.append(needed)
