"""The README and the tutorial, run as a reader would run them. Tiny models take the place of the downloads."""

import shlex
import shutil
from pathlib import Path

import pytest
from fake_hub import USER, code_blocks

from tdbert_cli import main

pytest_plugins = ["hub_fixtures"]

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def commands(page):
    return "".join(code_blocks(page, "bash")).splitlines()


def run(command):
    program, *arguments = shlex.split(command)
    assert program == "tdbert"
    if arguments[0] == "train":
        arguments += ["--max_steps=3", "--bf16=false"]
    main(arguments)


@pytest.fixture
def first_report(opinion_model, topic_encoder, tmp_path, monkeypatch, capsys):
    """Run the README's first command in a copy of the clone, and give what it printed."""
    monkeypatch.setattr("tdbert.runtime.loading.ready_checkpoint", lambda _: opinion_model)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    run(commands(README)[0])
    return capsys.readouterr().out


def test_the_readmes_commands_install_and_test_and_suit_powershell():
    assert {"pip install .", "pytest"} <= set(commands(README))
    assert not [command for command in commands(README) if "&&" in command or "\\" in command]


def test_the_first_command_leads_from_the_example_to_a_report(first_report):
    assert "Model: tdbert:fast." in first_report and "Rows: 400." in first_report
    assert "<h2>Problems</h2>" in Path("runs/report.html").read_text(encoding="utf-8")
    assert Path("runs/report.xlsx").exists()


def test_the_readmes_python_example_labels_both_targets(checkpoint):
    (block,) = code_blocks(README, "python")
    *setup, call, _expected_output = block.replace('"runs/restaurant"', repr(str(checkpoint))).splitlines()
    names = {}
    exec("\n".join(setup), names)
    spans = [(prediction["target"], prediction["start"], prediction["end"]) for prediction in eval(call, names)]
    assert spans == [("food", 6, 10), ("service", 19, 26)]


def test_the_tutorial_leads_from_the_first_report_to_a_model_on_the_hub(installed, bare, hub, first_report, capsys):
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").replace("YOUR-NAME", USER)
    *steps, login = commands(page)
    assert login == "hf auth login"  # HF_TOKEN stands in for it.
    for step in steps:
        run(step)
    printed = capsys.readouterr().out
    assert "Wrote 60 of 400 texts" in printed and "on 12 texts" in printed and "Model: my-model." in printed

    push_it, use_it = code_blocks(page, "python")
    installed.run(push_it)
    assert hub.repo("my-model").private and "airline" not in hub.card("my-model")
    local = installed.run(use_it.replace(f"{USER}/my-model", "runs/my-model")).output
    assert bare.run(use_it).output.splitlines()[-1] == local.splitlines()[-1]
