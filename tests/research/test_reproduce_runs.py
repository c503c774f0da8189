"""The job: what it runs, skips, keeps and refuses."""

import json
import shutil
import sys
from functools import cache

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file

import tdbert
from tdbert.commands import reproduce as job
from tdbert.commands.reproduce import reproduce
from tdbert.research.baselines import method as task_module
from tdbert.research.baselines import network, td_bert
from tdbert.research.baselines.catalogue import METHODS
from tdbert.research.baselines.method import Outcome, Setup, Task
from tdbert.research.baselines.with_heads import OnEncoder
from tdbert.research.reproduction import output_folder
from tdbert.training.resuming import MarkResumable
from tdbert.training.trainer import EpochTrainer
from tdbert_cli import main

ONE_RUN = {"corpora": "sample", "seeds": 1, "preset": "default"}
BRIEFLY = {"num_train_epochs": 0.2}


@cache
def sample():
    return Task("sample").data


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    data = sample()
    monkeypatch.setattr(task_module, "load_data", lambda **_: data)
    monkeypatch.setattr(output_folder, "write_plot", lambda sections, path: path.write_bytes(b""))
    monkeypatch.setattr("tdbert.research.reproduction.estimate._operations_per_second", lambda: 1e11)


@pytest.fixture
def calls(monkeypatch):
    """Make the methods on the encoder answer "positive" at once, and list their runs. Seeds in `failing` fail."""

    class Calls(list):
        failing = ()

    def run(self, task, setup, seed, folder):
        made.append((self.key, seed))
        folder.mkdir()
        if seed in made.failing:
            raise MemoryError(f"in {folder}")
        return Outcome([2] * len(task.targets("test")), {}, {})

    made = Calls()
    monkeypatch.setattr(OnEncoder, "run", run)
    return made


@pytest.fixture(scope="module")
def trained(encoder_dir, tmp_path_factory):
    """What `tdbert train` leaves, as if its encoder had come from the Hub."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    run = tdbert.train(folder, model_name_or_path=encoder_dir, dataset_name="sample", seed=1, **BRIEFLY)
    (folder / "run.json").write_text(json.dumps({**run, "encoder": "someone/tiny"}))
    return folder


def scratch_folders(folder):
    return [path.name for path in (folder / "work").iterdir() if not path.name.startswith(".")]


def test_real_runs_leave_files_that_can_be_published(encoder_dir, trained, tmp_path, capsys):
    (tmp_path / "glove.txt").write_text("good 1 0\nbad 0 1\n")
    out, methods = tmp_path / "out", ["memnet", "aoa-bert", "td-bert", "td-bert-qa-mul"]
    files = {"model_name_or_path": encoder_dir, "word_vectors": tmp_path / "glove.txt"}
    runs = {run["method"]: run for run in reproduce(out, methods=methods, **files, **ONE_RUN, **BRIEFLY)}

    printed = capsys.readouterr().out
    assert printed.index("Estimated time") < printed.index("Run 1 of 4")
    assert runs.keys() == set(methods) and not scratch_folders(out)
    assert runs["memnet"]["settings_label"] == "glove.txt, 0.2 epochs"
    # The same weights as `tdbert train` gives.
    assert runs["td-bert"]["metrics"]["per_class"] == json.loads((trained / "metrics.json").read_text())["per_class"]
    truth = [
        sample().labels.index(target["label"]) for record in sample().splits["test"] for target in record["targets"]
    ]
    for run in runs.values():
        right = [int(guess) == label for guess, label in zip(run["predictions"], truth, strict=True)]
        assert run["metrics"]["accuracy"] == pytest.approx(sum(right) / len(right))
        assert run["recipe"]["seed"] == 1 and run["hardware"]["processor"] and run["versions"]["torch"]
    written = "".join(path.read_text() for path in out.rglob("*") if path.is_file())
    assert str(tmp_path.parent) not in written and sample().splits["test"][0]["text"] not in written


@pytest.mark.parametrize("method", ["td-lstm", "bert-pt", "td-bert"])
def test_an_interrupted_run_goes_on_and_ends_as_an_unbroken_one(encoder_dir, tmp_path, monkeypatch, method):
    options = {"methods": method, "model_name_or_path": encoder_dir, **ONE_RUN, **BRIEFLY}
    monkeypatch.setattr(network, "has_accelerator", lambda: False)
    monkeypatch.setattr(network, "_STEPS_PER_CHECKPOINT", 2)
    losses, step, save = [], EpochTrainer.training_step, MarkResumable.on_save
    monkeypatch.setattr(EpochTrainer, "training_step", lambda *args: losses.append(step(*args)) or losses[-1])
    (unbroken,) = reproduce(tmp_path / "unbroken", **options)
    expected = losses.copy()
    losses.clear()

    def interrupt(*args, **kwargs):
        save(*args, **kwargs)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MarkResumable, "on_save", interrupt)
        reproduce(tmp_path / "broken", **options)
    assert len(losses) < len(expected)
    shutil.copytree(tmp_path / "broken", tmp_path / "elsewhere")
    (resumed,) = reproduce(tmp_path / "broken", **options)
    assert losses == expected and resumed["predictions"] == unbroken["predictions"]
    assert (unbroken["resumed"], resumed["resumed"], scratch_folders(tmp_path / "broken")) == (False, True, [])

    (marks,) = tmp_path.glob("elsewhere/work/*/checkpoint-*/resume.json")
    marks.write_text(json.dumps(json.loads(marks.read_text()) | {"bf16": not unbroken["recipe"]["bf16"]}))
    (restarted,) = reproduce(tmp_path / "elsewhere", **options)
    assert (restarted["resumed"], restarted["predictions"]) == (False, unbroken["predictions"])


def test_an_encoder_with_transposed_weights_can_be_saved_on_the_way(encoder_dir, tmp_path):
    encoder = shutil.copytree(encoder_dir, tmp_path / "encoder")
    weights = {name: value.t().contiguous().t() for name, value in load_file(encoder / "model.safetensors").items()}
    torch.save(weights, encoder / "pytorch_model.bin")
    (encoder / "model.safetensors").unlink()
    (run,) = reproduce(tmp_path / "out", methods="bert-fc", model_name_or_path=encoder, **ONE_RUN, **BRIEFLY)
    assert len(run["predictions"]) == run["metrics"]["num_targets"]


def test_a_run_is_a_function_of_its_seed(encoder_dir, tmp_path_factory):
    def predictions(seed):
        setup, folder = Setup(str(encoder_dir), epochs=0.05), tmp_path_factory.mktemp("run")
        return METHODS["ian-bert"].run(Task("sample"), setup, seed, folder).predictions

    assert predictions(1) == predictions(1) != predictions(2)


def test_finished_runs_are_skipped_even_in_a_copy_with_the_encoder_elsewhere(encoder_dir, tmp_path, calls):
    options = {"methods": "BERT-FC,ram-bert", "corpora": ["sample"]}
    reproduce(tmp_path / "first", seeds=1, model_name_or_path=encoder_dir, **options)
    shutil.copytree(tmp_path / "first", tmp_path / "copy", ignore=shutil.ignore_patterns("work"))
    reproduce(
        tmp_path / "copy", seeds=2, model_name_or_path=shutil.copytree(encoder_dir, tmp_path / "moved"), **options
    )
    assert calls == [("bert-fc", 1), ("ram-bert", 1), ("bert-fc", 2), ("ram-bert", 2)]


def test_other_settings_are_other_runs_with_rows_of_their_own(encoders, tmp_path, calls):
    first, namesake = (shutil.copytree(encoders[name], tmp_path / name / "tiny") for name in ("bert", "distilbert"))
    base = {**ONE_RUN, "methods": "bert-fc", "model_name_or_path": first}
    for change in ({}, {"preset": "paper"}, {"num_train_epochs": 2}, {"model_name_or_path": namesake}):
        reproduce(tmp_path / "out", **base | change)
    section = (tmp_path / "out" / "tables.md").read_text().split("### sample")[1].split("## Table 5")[0]
    rows = [line.split(" | ")[2:4] for line in section.splitlines() if "BERT-FC" in line]
    assert len(calls) == len({label for label, _ in rows}) == 4 and {seeds for _, seeds in rows} == {"1"}


def test_a_failed_run_is_reported_survived_and_tried_again(encoder_dir, tmp_path, calls):
    flags = ["--output_dir", tmp_path, "--methods", "bert-fc", "--corpora", "sample", "--seeds", 2]
    argv = [*map(str, flags), "--model_name_or_path", str(encoder_dir)]
    calls.failing = [1]
    with pytest.raises(SystemExit, match="1 of 2 runs failed"):
        main(["reproduce", *argv])
    assert "seed 1 failed (MemoryError)" in (tmp_path / "tables.md").read_text() and not scratch_folders(tmp_path)
    assert not [path for path in tmp_path.glob("by_run/*") if str(tmp_path) in path.read_text()]
    calls.failing = []
    main(["reproduce", *argv])
    assert [seed for _, seed in calls] == [1, 2, 1] and "failed" not in (tmp_path / "tables.md").read_text()


def test_a_run_that_another_process_holds_is_left_to_it(encoder_dir, tmp_path, calls):
    name = job.PlannedRun(
        METHODS["bert-fc"], Task("sample"), 1, METHODS["bert-fc"].settings(Setup(str(encoder_dir)))
    ).name
    (tmp_path / "work" / name).mkdir(parents=True)
    options = {"methods": "bert-fc", "corpora": "sample", "seeds": 2, "model_name_or_path": encoder_dir}
    with FileLock(tmp_path / "work" / f".{name}.lock"):
        reproduce(tmp_path, **options)
    assert calls == [("bert-fc", 2)] and scratch_folders(tmp_path) == [name]
    reproduce(tmp_path, **options)  # As if that process had been killed.
    assert calls[1:] == [("bert-fc", 1)] and not scratch_folders(tmp_path)


def test_a_dry_run_plans_the_papers_whole_protocol_and_trains_nothing(encoder_dir, tmp_path, capsys):
    assert reproduce(tmp_path, model_name_or_path=encoder_dir, dry_run=True) == []
    assert f"0 finished, {19 * 5 * 10} to do" in capsys.readouterr().out
    assert "not run" in (tmp_path / "tables.md").read_text()


@pytest.fixture
def from_the_hub(monkeypatch):
    def refuse(*args, **kwargs):
        raise ValueError("It would be trained.")

    monkeypatch.setattr(job, "find_model", lambda *_: None)
    monkeypatch.setattr(job, "describe_estimate", lambda *_: "")
    monkeypatch.setattr(td_bert, "start_run", refuse)
    return {"methods": "td-bert", "model_name_or_path": "someone/tiny", **ONE_RUN, **BRIEFLY}


@pytest.mark.parametrize("bring", [shutil.copytree, lambda source, link: link.symlink_to(source)], ids=["copy", "link"])
def test_a_finished_checkpoint_in_the_work_folder_is_only_scored(trained, tmp_path, from_the_hub, bring):
    (tmp_path / "work").mkdir()
    bring(trained, tmp_path / "work" / "mine")
    (run,) = reproduce(tmp_path, **from_the_hub)
    earlier = json.loads((trained / "run.json").read_text())
    assert (run["metrics"]["accuracy"], run["seconds"]) == (earlier["metrics"]["test"]["accuracy"], earlier["seconds"])
    assert scratch_folders(tmp_path) == ["mine"]


def test_a_checkpoint_that_had_earlier_training_is_not_taken_for_a_plain_run(trained, tmp_path, from_the_hub, capsys):
    options = {"dataset_name": "sample", "seed": 1, **BRIEFLY}
    tdbert.train(tmp_path / "work" / "mine", model_name_or_path=trained, **options)
    with pytest.raises(RuntimeError, match="1 of 1 runs failed"):
        reproduce(tmp_path, **from_the_hub)
    assert " earlier training\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    "part",
    [
        *({"layer_decay": 0.9}, {"join_fraction": 0.5}, {"neighbour_fraction": 0.5}, {"average_epochs": 2}),
        *({"negated_copies": True}, {"optim": "sgd"}, {"processes": 8}),
    ],
)
def test_a_checkpoint_with_more_than_the_preset_is_not_taken_for_a_plain_run(trained, tmp_path, from_the_hub, part):
    file = shutil.copytree(trained, tmp_path / "work" / "mine") / "run.json"
    run = json.loads(file.read_text())
    file.write_text(json.dumps(run | {"recipe": run["recipe"] | part, "hardware": run["hardware"] | part}))
    with pytest.raises(RuntimeError, match="1 of 1 runs failed"):
        reproduce(tmp_path, **from_the_hub)


@pytest.mark.parametrize(
    "change",
    [{"preset": "paper"}, {"num_train_epochs": 1}, {"model_name_or_path": "other/tiny"}, {"methods": "td-bert-qa-con"}],
    ids=lambda change: next(iter(change)),
)
def test_a_checkpoint_with_other_settings_is_neither_scored_nor_removed(trained, tmp_path, from_the_hub, change):
    shutil.copytree(trained, tmp_path / "work" / "mine")
    with pytest.raises(RuntimeError, match="1 of 1 runs failed"):
        reproduce(tmp_path, **from_the_hub | change)
    assert scratch_folders(tmp_path) == ["mine"]


def test_a_checkpoint_that_could_not_be_scored_is_kept_for_the_next_try(encoder_dir, tmp_path, monkeypatch):
    options = {"methods": "td-bert", "model_name_or_path": encoder_dir, **ONE_RUN, **BRIEFLY}
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(td_bert, "pipeline", None)
        reproduce(tmp_path, **options)
    monkeypatch.setattr(td_bert, "start_run", None)
    assert "error" not in reproduce(tmp_path, **options)[0]
    assert not scratch_folders(tmp_path)


def test_without_the_extra_the_tables_are_written_without_their_plot(encoder_dir, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("tdbert.extras.find_spec", lambda name: None)
    monkeypatch.setattr(output_folder, "write_plot", sys.modules["tdbert.research.reproduction.plot"].write_plot)
    reproduce(tmp_path, methods="svm", model_name_or_path=encoder_dir, **ONE_RUN)
    assert 'pip install ".[analysis]"' in caplog.text and ".png" not in (tmp_path / "tables.md").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["tdbert"]}, "Did you mean td-bert?"),
        ({"methods": []}, "Choose from: svm"),
        ({"corpora": "twitter-4way"}, "`corpora` cannot be 'twitter-4way'"),
        ({"seeds": 0}, "number of seeds"),
        ({"seeds": [1, 2]}, "number of seeds"),
        ({"preset": "general"}, "Choose from: paper, default"),
        ({"num_train_epochs": 0}, "more than 0"),
        ({"word_vectors": "absent.txt"}, "There is no file absent.txt"),
        ({"word_vectors": __file__}, "line 1"),
        ({"model_name_or_path": "/no/such/encoder"}, "There is no folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        reproduce(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_trained_model_is_not_taken_for_an_encoder(trained, tmp_path):
    with pytest.raises(ValueError, match="plain encoder"):
        reproduce(tmp_path, model_name_or_path=trained)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tables.md", "# My tables", "may be your own"),
        ("table4.csv", "mine", "may be your own"),
        ("by_run/cut.json", '{"format_ver', "cut.json is damaged"),
        ("by_run/new.json", '{"format_version": 2}', "Upgrade tdbert"),
    ],
)
def test_files_that_are_not_ours_stop_the_job_and_stay(encoder_dir, tmp_path, name, content, message):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    with pytest.raises((ValueError, FileExistsError), match=message):
        reproduce(tmp_path, model_name_or_path=encoder_dir)
    assert (tmp_path / name).read_text() == content


def test_a_copy_of_a_runs_file_is_not_counted_as_another_seed(encoder_dir, tmp_path, calls):
    options = {"methods": "bert-fc", "model_name_or_path": encoder_dir, **ONE_RUN}
    reproduce(tmp_path, **options)
    shutil.copy(next(tmp_path.glob("by_run/*")), tmp_path / "by_run" / "copy.json")
    with pytest.raises(ValueError, match=r"copy\.json holds the run bert-fc"):
        reproduce(tmp_path, **options)
