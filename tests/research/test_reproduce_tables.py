"""The figures in the tables, from runs whose predictions are written out here."""

import csv

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tdbert.data.loading import Data
from tdbert.research.baselines.catalogue import METHODS, NOT_BUILT
from tdbert.research.baselines.method import PAPER_TASKS, TASKS, Outcome, Setup, Task
from tdbert.research.reproduction import output_folder
from tdbert.research.reproduction.run_files import PlannedRun, read_runs
from tdbert.research.reproduction.tables import make_sections, paper_figures
from tdbert.scoring.bootstrap import Bootstrap
from tdbert.training.recipes import get_preset

LABELS = ["negative", "neutral", "positive"]
TRUTH = "0011122222"


def make_task(truth, per_text=1):
    """The first four targets are hard."""
    targets = [{"start": 0, "end": 1, "label": LABELS[int(digit)], "hard": n < 4} for n, digit in enumerate(truth)]
    task = Task("laptop")
    records = [{"text": "a", "targets": targets[n : n + per_text]} for n in range(0, len(truth), per_text)]
    task.data = Data({"test": records}, LABELS)
    return task


def tasks(truth=TRUTH):
    return {name: Task(name) for name in TASKS} | {"laptop": make_task(truth)}


def bootstrap(truth, per_text=1):
    return Bootstrap(make_task(truth, per_text).targets("test"), 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    paper, default, odd = Setup("org/bert"), Setup("org/bert", "default"), Setup("org/=a|b")
    for key, setup, seeds in (
        ("td-bert", paper, ["0011122222", "0010022222"]),
        ("td-bert", default, ["2222222222"]),
        ("bert-fc", paper, ["1111122222", "2222222222", "2222222222"]),
        ("bert-fc", odd, ["0011122222"]),
        ("bert-pt", default, ["2222222222"]),
        ("ram", default, ["0000000000"]),
    ):
        for seed, predictions in enumerate(seeds, 1):
            run = PlannedRun(METHODS[key], make_task(TRUTH), seed, METHODS[key].settings(setup))
            run.save(folder, Outcome(list(map(int, predictions)), {}, {}), 0)
    PlannedRun(METHODS["aen-bert"], make_task(TRUTH), 1, METHODS["aen-bert"].settings(paper)).save_failure(
        folder, MemoryError()
    )
    output_folder.prepare(folder)
    output_folder.write_tables(folder, tasks())
    return folder


def line(folder, table, group, method, settings="", metric="accuracy", corpus="laptop"):
    wanted = {"group": group, "method": method, "settings": settings, "metric": metric, "corpus": corpus}
    with (folder / f"table{table}.csv").open(encoding="utf-8-sig") as stream:
        (found,) = [row for row in csv.DictReader(stream) if wanted.items() <= row.items()]
    return found


def test_a_row_has_our_mean_deviation_and_seeds_beside_the_papers(folder):
    row = line(folder, 4, "IV", "BERT-FC", "bert, paper")
    # 80, 50 and 50: the deviation is √((400 + 100 + 100) / 2). TD-BERT has 100 and 80.
    figures = [row[name] for name in ("seeds", "mean", "std", "paper_mean", "paper_std", "difference")]
    assert figures == ["3", "60.00", "17.32", "76.54", "1.42", "-30.00"]
    assert float(row["difference_low"]) < -30 < float(row["difference_high"])
    page = (folder / "tables.md").read_text(encoding="utf-8")
    assert "| IV | BERT-FC | bert, paper | 3 | 60.00 ± 17.32 | 76.54 ± 1.42 | -30.0 (" in page


def test_tables_6_and_7_are_the_neutral_and_the_hard_targets(folder):
    assert line(folder, 6, "V", "TD-BERT", "bert, paper", "neutral_accuracy")["mean"] == "66.67"  # 3/3 and 1/3.
    assert line(folder, 7, "V", "TD-BERT", "bert, paper", "hard_accuracy")["mean"] == "87.50"  # 4/4 and 3/4.


def test_a_method_is_compared_only_with_td_bert_of_its_own_settings(folder):
    same = line(folder, 4, "IV", "BERT-PT", "bert, default")
    assert [same[name] for name in ("difference", "difference_low", "difference_high", "std")] == ["0.00"] * 3 + [""]
    assert line(folder, 4, "IV", "BERT-FC", "'=a|b, paper")["difference"] == ""
    assert line(folder, 4, "II", "RAM", "embedding table of bert")["against"] == "bert, paper"


def test_word_vectors_are_compared_with_their_own_encoder_where_seeds_are_equal(tmp_path):
    for key, encoder in (("td-bert", "org/albert"), ("td-bert", "org/bert"), ("ram", "org/bert")):
        run = PlannedRun(METHODS[key], make_task(TRUTH), 1, METHODS[key].settings(Setup(encoder)))
        run.save(tmp_path, Outcome(list(map(int, TRUTH)), {}, {}), 0)
    sections = make_sections(read_runs(tmp_path), tasks())
    assert [row.against for row in sections[0].rows if row.against] == ["bert, paper"]


def test_a_cell_without_a_figure_says_why(folder):
    assert line(folder, 4, "III", "RAM")["status"] == "not run"
    assert line(folder, 4, "IV", "AEN-BERT", "bert, paper")["status"] == "seed 1 failed (MemoryError)"
    assert "dependency tree" in line(folder, 4, "II", "Rec-NN")["stand_in"]
    dcu = line(folder, 5, "I", "DCU", corpus="restaurant-4way")
    assert dcu["paper_mean"] == "80.95" and dcu["status"].startswith("not built: needs")


def test_a_name_cannot_break_the_pages_columns_and_the_plot_is_a_picture(folder):
    assert r"| =a\|b, paper |" in (folder / "tables.md").read_text(encoding="utf-8")
    assert (folder / "accuracy.png").read_bytes().startswith(b"\x89PNG")


def test_predictions_are_not_paired_with_a_test_split_that_has_changed(folder, caplog):
    sections = make_sections(read_runs(folder), tasks(TRUTH[::-1]))
    cells = [cell for section in sections for row in section.rows for cell in row.cells.values()]
    assert any(cell.ours for cell in cells) and not any(cell.difference for cell in cells)
    assert "no intervals for laptop" in caplog.text


def test_runs_on_two_versions_of_a_test_split_are_not_averaged(tmp_path):
    method = METHODS["td-bert"]
    for seed, truth in ((1, TRUTH), (2, TRUTH[::-1])):
        run = PlannedRun(method, make_task(truth), seed, method.settings(Setup("org/bert")))
        run.save(tmp_path, Outcome(list(map(int, TRUTH)), {}, {}), 0)
    rows = make_sections(read_runs(tmp_path), {name: Task(name) for name in TASKS})[0].rows
    found = [(row.cells["accuracy"].ours.mean, row.seeds) for row in rows if "test split" in row.settings]
    assert sorted(found) == [(0, 1), (100, 1)]


def test_the_presets_of_reproduce_have_no_part_that_the_baselines_would_ignore():
    for preset in map(get_preset, ("paper", "default")):
        assert preset.layer_decay == preset.average_epochs == 1
        assert not (preset.join_fraction or preset.neighbour_fraction or preset.negated_copies)


def test_naming_the_papers_epochs_gives_the_papers_settings():
    assert METHODS["td-bert"].settings(Setup("org/bert", epochs=6)) == METHODS["td-bert"].settings(Setup("org/bert"))


def test_git_is_not_told_to_ignore_a_users_own_work_folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "mine.py").touch()
    output_folder.prepare(tmp_path)
    assert [path.name for path in (tmp_path / "work").iterdir()] == ["mine.py"]


def test_every_figure_of_the_paper_has_a_row():
    sections = make_sections([], {name: Task(name) for name in PAPER_TASKS})
    shown = [cell for section in sections for row in section.rows for cell in row.cells.values() if cell.paper]
    assert len(shown) == len(paper_figures())
    rows = {(method.group, method.name) for method in METHODS.values()} | {("I", name) for name in NOT_BUILT}
    assert {key[:2] for key in paper_figures()} == rows


def test_the_interval_is_the_normal_one_on_many_targets_and_wider_when_they_share_texts():
    truth, ours, theirs = "0" * 400, "1" * 160 + "0" * 240, "1" * 200 + "0" * 200
    # The two differ on 10% of the targets: 1.96 √(0.1 * 0.9 / n) is 0.029 for 400 texts, and 0.059 for 100.
    assert bootstrap(truth).interval([ours], [theirs], "accuracy") == pytest.approx((0.071, 0.129), abs=0.005)
    assert bootstrap(truth, 4).interval([ours], [theirs], "accuracy") == pytest.approx((0.041, 0.159), abs=0.011)


def test_the_interval_covers_the_variation_between_seeds():
    # One text, on which the seeds get 3/4 and 1/4. Their mean is drawn up to 1/4 from 1/2, which is widened by √2.
    interval = bootstrap("0000", per_text=4).interval(["0001", "0111"], ["0011"], "accuracy")
    assert interval == pytest.approx((-(2**0.5) / 4, 2**0.5 / 4))


def test_each_resample_is_scored_as_scikit_learn_scores_it():
    resampler, predictions = bootstrap(TRUTH), "0111022122"
    truth, guess = (np.array(list(map(int, digits))) for digits in (TRUTH, predictions))
    f1, hard = (resampler.scores(predictions, metric) for metric in ("macro_f1", "hard_accuracy"))
    for number, counts in enumerate(resampler.draws[:20]):
        picked = np.repeat(np.arange(10), counts.astype(int))
        assert f1[number] == pytest.approx(f1_score(truth[picked], guess[picked], average="macro"))
        right = (truth == guess)[picked[picked < 4]]
        assert hard[number] == pytest.approx(right.mean() if len(right) else np.nan, nan_ok=True)
