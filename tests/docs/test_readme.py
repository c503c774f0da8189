import shlex
from pathlib import Path

from fake_hub import code_blocks
from reading import write_csv

import tdbert
from tdbert_cli import main

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")


def test_three_commands_lead_from_a_csv_to_a_report(encoder_dir, tmp_path, monkeypatch, capsys):
    (block,) = (block for block in code_blocks(README, "bash") if "tdbert report" in block)
    train, predict, report = (shlex.split(line)[1:] for line in block.splitlines())
    monkeypatch.chdir(tmp_path)
    texts = tdbert.load_corpus("sample")["test"]["text"]
    write_csv(tmp_path / "reviews.csv", [["id", "review"], *enumerate(texts)])

    # The test's encoder and corpus stand in for the downloads.
    main([*train, f"--model_name_or_path={encoder_dir}", "--dataset_name=sample", "--learning_rate=5e-3"])
    main(predict)
    main(report)
    assert f"Model: general.\nRows: {len(texts)}, of which" in capsys.readouterr().out
    assert "Most praised" in (tmp_path / "report.html").read_text(encoding="utf-8")
