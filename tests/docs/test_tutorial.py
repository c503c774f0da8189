import csv
import shlex
import shutil
from pathlib import Path

from fake_hub import USER, code_blocks
from huggingface_hub import ModelCard

pytest_plugins = ["hub_fixtures"]

ROOT = Path(__file__).parents[2]


def test_the_tutorial_leads_from_a_spreadsheet_to_a_model_on_the_hub(installed, bare, hub, encoder_dir, tmp_path):
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples/reviews.csv", tmp_path / "examples")
    with open(tmp_path / "examples/reviews.csv", encoding="utf-8", newline="") as file:
        assert len(list(csv.DictReader(file))) == 200
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").replace("YOUR-NAME", USER)
    page = page.replace("google-bert/bert-base-uncased", shlex.quote(str(encoder_dir)))

    lines = "".join(code_blocks(page, "bash")).replace("\\\n", "").splitlines()
    # The test's environment stands in for these two: tdbert is installed, and HF_TOKEN is set.
    commands = [shlex.split(line) for line in lines if line not in ("pip install .", "hf auth login")]
    assert [command[:2] for command in commands] == [["tdbert", "train"], ["tdbert", "train"]]
    try_it, push_it, use_it = code_blocks(page, "python")

    assert installed.command(*commands[0][1:]).error is None
    tried = installed.run(try_it).output
    installed.run(push_it)
    assert installed.command(*commands[1][1:]).error is None
    for name in ("my-model", "my-model-2"):
        assert hub.repo(name).private
        assert {result.dataset_split for result in ModelCard(hub.card(name)).data.eval_results} == {"validation"}
    used = bare.run(use_it).output
    assert used.splitlines()[-2:] == tried.splitlines()[-2:]
    assert [line.split()[0] for line in used.splitlines()[-2:]] == ["screen", "battery"]
