import shlex
import shutil
from pathlib import Path

import pytest
from fake_hub import code_blocks

from tdbert_cli import main

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def _stand_ins(opinion_model, topic_encoder, monkeypatch):
    """Tiny models take the place of the downloads."""
    monkeypatch.setattr("tdbert.runtime.loading.ready_checkpoint", lambda _: opinion_model)


def test_the_first_command_leads_from_the_example_to_a_report(tmp_path, monkeypatch, capsys):
    install, command = code_blocks(README, "bash")[0].replace("\\\n", "").split("&&")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    main(shlex.split(command)[1:])
    assert install.strip() == "pip install ." and "Model: tdbert:fast.\nRows: 400," in capsys.readouterr().out
    assert "Fix first" in Path("runs/report.html").read_text(encoding="utf-8") and Path("runs/report.xlsx").exists()


def test_the_first_python_example_is_one_call():
    *imports, call = (line for line in code_blocks(README, "python")[0].splitlines() if line[:1].isalpha())
    exec("\n".join(imports), names := {})
    assert isinstance(eval(call, names), list)
