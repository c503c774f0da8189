import shlex
import shutil
from pathlib import Path

from fake_hub import USER, code_blocks

from tdbert_cli import main

pytest_plugins = ["hub_fixtures"]

ROOT = Path(__file__).parents[2]


def test_the_tutorial_leads_from_a_raw_export_to_a_model_on_the_hub(
    installed, bare, hub, opinion_model, topic_encoder, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("tdbert.runtime.loading.ready_checkpoint", lambda _: opinion_model)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").replace("YOUR-NAME", USER)
    *lines, login = "".join(code_blocks(page, "bash")).replace("\\\n", "").splitlines()
    assert login == "hf auth login"  # HF_TOKEN stands in for it.
    readme = code_blocks((ROOT / "README.md").read_text(encoding="utf-8"), "bash")[0]
    first = readme.replace("\\\n", "").split("&&")[1]  # A reader has run it, and a report reuses predictions.
    for line in [first, *lines]:
        main([*shlex.split(line)[1:], *["--max_steps=3", "--bf16=false"] * (" train " in line)])
    said = capsys.readouterr().out
    assert "Wrote 60 of 400 texts" in said and "on 12 texts" in said and "Model: my-model." in said

    push_it, use_it = code_blocks(page, "python")
    installed.run(push_it)
    assert hub.repo("my-model").private and "airline" not in hub.card("my-model")
    local = installed.run(use_it.replace(f"{USER}/my-model", "runs/my-model")).output
    assert bare.run(use_it).output.splitlines()[-1] == local.splitlines()[-1]
