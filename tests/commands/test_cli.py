import dataclasses
import inspect
import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from transformers import TrainingArguments
from venvs import run

import tdbert
from tdbert.options import OptionError, as_flag
from tdbert_cli import COMMANDS, main
from tdbert_cli.parser import parse

ROOT = Path(__file__).parents[2]


def test_train_takes_training_arguments_and_evaluate_writes_the_metrics(encoder_dir, tmp_path, capsys):
    source = ["--model_name_or_path", str(encoder_dir), "--dataset_name", "sample", "--output_dir", str(tmp_path / "m")]
    kind = "activation" if hasattr(TrainingArguments, "activation_checkpointing") else "gradient"  # It was renamed.
    flags = f"--variant qa-con --max_steps 2 --lr_scheduler_type cosine --bf16 false --seed 5 --{kind}_checkpointing"
    main(["train", *source, *flags.split()])
    main(["evaluate", str(tmp_path / "m"), "--dataset_name", "sample", "--output", str(tmp_path / "metrics.json")])

    recipe = json.loads((tmp_path / "m" / "run.json").read_text())["recipe"]
    assert [recipe[name] for name in ("max_steps", "lr_scheduler_type", "bf16", "seed")] == [2, "cosine", False, 5]
    assert recipe["warmup_steps"] == 0.1  # The preset's value, not the default of the flag that was not given.
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert capsys.readouterr().out.count(f"accuracy          {metrics['accuracy']:.4f}") >= 2


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_flags_are_its_functions_keywords(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"--(\w+)", capsys.readouterr().out))
    parameters = inspect.signature(getattr(tdbert, command)).parameters.values()
    assert {parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY} <= flags
    if command == "train":
        assert {field.name for field in dataclasses.fields(TrainingArguments) if field.init} <= flags


def test_every_command_line_in_the_manual_parses():
    manual = "\n".join(path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    scripts = "".join(re.findall(r"```bash\n(.*?)```", manual, re.DOTALL)).replace("\\\n", " ")
    scripts = re.sub(r"#.*", "", scripts).replace("train.py", "tdbert train")
    lines = re.findall(r"(?<!\S)tdbert ([a-z][^&|\n]*)", scripts)
    assert len(lines) > 20
    for command, *flags in map(shlex.split, lines):
        assert command in COMMANDS
        if "--help" not in flags:
            parse(getattr(tdbert, command), flags)


@pytest.mark.parametrize(
    ("line", "keywords"),
    [
        ("--text-column a --overwrite", {"text_column": "a", "overwrite": True}),
        ("--text_column a --text_column=b-c", {"text_column": ["a", "b-c"]}),
        ("--extract --push_to_hub false", {"extract": True, "push_to_hub": False}),
        ("--resume_from_checkpoint --seed 1 --seed 2", {"resume_from_checkpoint": True, "seed": 2}),
    ],
)
def test_only_the_flags_that_are_given_become_keywords(line, keywords):
    assert parse(tdbert.train, ["--output_dir", "out", *line.split()]) == {"output_dir": "out", **keywords}


def test_help_imports_nothing_heavy():
    script = "import sys, tdbert_cli\ntry: tdbert_cli.main(['--help'])\nfinally: print('torch' in sys.modules)"
    printed = run(sys.executable, "-c", script)
    assert "evaluate" in printed
    assert printed.endswith("False\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --output_dir {out}", "--dataset_name or --train_file"),
        ("train --output_dir {out} --dataset_name resturant", "resturant.*restaurant"),
        ("{train} --learning_rat 1", "Did you mean --learning_rate"),
        ("{train} --variant qa", "qa-mul"),
        ("{train} --validation_fraction 10", "less than 1"),
        ("{train} --per_device_train_batch_size 0", "1 or more"),
        ("{train} --max_steps 0", "more than 0"),
        ("{train} --do_train false", "tdbert evaluate"),
        ("{train} --question {{target}}?", "--variant qa-mul"),
        ("{train} --validation_fraction 0.1 --metric_for_best_model f1", "macro_f1"),
        ("{train} --dataloader_drop_last --per_device_train_batch_size 999 --max_steps 2", "smaller batch"),
        ('{train} --lr_scheduler_type cosine --lr_scheduler_kwargs {{"cycle":1}}', "does not suit"),
        ("{train} --report_to dvclive", "pip install dvclive"),
        ("evaluate {model} --dataset_name sample --device gpu", "no device 'gpu'"),
        ("{train} --max_seq_length 2", "8 or more"),
        ("{train} --variant qa-mul --question why?", r"Put \{target\}"),
        ("train --output_dir {out} --dataset_name sample --model_name_or_path {out}/no/such", "There is no folder"),
        ("{train} --resume_from_checkpoint {out}", "not a whole mid-training checkpoint"),
        ("train --output_dir {encoder} --dataset_name sample --model_name_or_path {encoder}", "not empty.*--overwrite"),
        ("evaluate {model}", "--dataset_name or --test_file"),
        ("evaluate {encoder} --dataset_name sample", "not a tdbert checkpoint.*tdbert train"),
        ("evaluate {model} --dataset_name sample --split validation", "validation"),
        ("evaluate {model} --dataset_name sample --output {model}/metrics.json", "exists.*--overwrite"),
    ],
)
def test_bad_input_ends_with_a_short_message(checkpoint, encoder_dir, tmp_path, capsys, command, message):
    command = command.replace(
        "{train}", "train --output_dir {out} --dataset_name sample --model_name_or_path {encoder}"
    )
    with pytest.raises(SystemExit) as stop:
        main([part.format(out=tmp_path / "out", model=checkpoint, encoder=encoder_dir) for part in command.split()])
    said = stop.value.code if isinstance(stop.value.code, str) else capsys.readouterr().err
    assert stop.value.code
    assert re.search(message, said, re.DOTALL)
    assert len(said) < 600
    assert not list(tmp_path.glob("out/*"))


def test_a_weights_file_that_was_cut_short_is_named_as_the_cause(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "copy")
    os.truncate(folder / "model.safetensors", 5000)
    with pytest.raises(SystemExit, match="weights cannot be read"):
        main(["evaluate", str(folder), "--dataset_name", "sample"])


def test_a_flags_value_may_start_with_a_minus(checkpoint, tmp_path):
    (tmp_path / "test.csv").write_text("text,target,label\nbad food,food,-1\n")
    flags = ["--test_file", str(tmp_path / "test.csv"), "--output", str(tmp_path / "metrics.json")]
    main(["evaluate", str(checkpoint), *flags, "--labels", "-1=neutral,1=positive"])
    assert json.loads((tmp_path / "metrics.json").read_text())["per_class"]["neutral"]["support"] == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_every_keyword_has_its_help_in_the_docstring(command):
    function = getattr(tdbert, command)
    described = re.findall(r"^    \**(\w+): ", inspect.getdoc(function).partition("Returns:")[0], re.MULTILINE)
    assert described == list(inspect.signature(function).parameters)


def test_an_option_is_named_as_its_caller_would_type_it():
    with pytest.raises(OptionError, match=r"Add `push_to_hub=True`, or") as caught:
        tdbert.datasets("sample", output_dir="out", hub_dataset_id="mine")
    assert caught.value.option == "hub_dataset_id"
    with pytest.raises(SystemExit, match="Add --push_to_hub, or"):
        main(["datasets", "sample", "--output_dir", "out", "--hub_dataset_id", "mine"])


@pytest.mark.parametrize(
    ("value", "typed"),
    [(False, "--x false"), (0.1, "--x 0.1"), ("a b", "--x 'a b'"), ("-1=bad", "--x=-1=bad"), ("$,$$", "--x '$,$$'")],
)
def test_a_flag_in_a_message_can_be_typed_as_it_stands(value, typed):
    assert as_flag("x", value) == typed


def test_a_keyword_named_after_the_catch_all_parameter_is_refused(tmp_path):
    with pytest.raises(TypeError, match=r"evaluate\(\) has no option read_options"):
        tdbert.evaluate(tmp_path, dataset_name="sample", read_options={"text_column": "review"})
