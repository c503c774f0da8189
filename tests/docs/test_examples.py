import re
import runpy
from pathlib import Path

import tdbert

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_plain_trainer_scores_every_target_and_saves_what_it_scored(encoder_dir, tmp_path, capsys):
    runpy.run_path(EXAMPLES / "plain_trainer.py")["main"](str(tmp_path), str(encoder_dir))
    printed = capsys.readouterr().out.splitlines()[-1]

    targets = sum(map(len, tdbert.load_corpus("sample")["test"]["targets"]))
    assert f"'test_num_targets': {targets}," in printed
    assert f"'test_accuracy': {tdbert.evaluate(tmp_path, dataset_name='sample')['accuracy']}," in printed


def test_the_quickstart_labels_both_targets_and_can_be_run_again(encoder_dir, tmp_path, capsys):
    main = runpy.run_path(EXAMPLES / "quickstart.py")["main"]
    main(str(tmp_path), str(encoder_dir))
    first = capsys.readouterr().out.splitlines()[-2:]
    main(str(tmp_path), "no encoder is needed now")

    assert [re.fullmatch(r"  (\w+): \w+ \(\d\.\d\d\)", line)[1] for line in first] == ["food", "service"]
    assert capsys.readouterr().out.splitlines()[-2:] == first
