"""Weights get the permissions of an ordinary new file, which the umask decides."""

import os

import pytest

import tdbert

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def _umask():
    """New files get 0o640, which is neither safetensors' 0o600 nor the usual 0o644."""
    earlier = os.umask(0o027)
    yield
    os.umask(earlier)


def written_twice(write, folder):
    """Return the weight files' names, having checked their modes when new, and when they replace private ones."""
    folder.chmod(0o777)  # A folder's own mode says nothing about its files'.
    for _ in range(2):
        write()
        modes = {str(file.relative_to(folder)): file.stat().st_mode & 0o777 for file in folder.rglob("*.safetensors")}
        assert modes == dict.fromkeys(modes, 0o640)
        for name in modes:
            (folder / name).chmod(0o600)
    return set(modes)


def test_training(encoder_dir, tmp_path):
    options = {"max_steps": 1, "save_steps": 1, "average_epochs": 2, "lora_rank": 2, "do_predict": False}
    options |= {"model_name_or_path": encoder_dir, "dataset_name": "sample", "bf16": False, "overwrite": True}
    assert written_twice(lambda: tdbert.train(tmp_path, **options), tmp_path) == {
        *("model.safetensors", "lora.safetensors"),
        *("checkpoint-1/model.safetensors", "checkpoint-1/weight_sums.safetensors"),
    }


def test_adapting(encoder_dir, tmp_path):
    (texts := tmp_path / "texts.txt").write_text("".join(f"the food was cold {number}\n" for number in range(40)))
    options = {"model_name_or_path": encoder_dir, "max_steps": 1, "save_steps": 1, "bf16": False, "overwrite": True}
    assert written_twice(lambda: tdbert.adapt(texts, output_dir=tmp_path / "out", **options), tmp_path) == {
        "out/model.safetensors",
        "out/checkpoint-1/model.safetensors",
    }


def test_saving_and_exporting(checkpoint, tmp_path):
    classify = tdbert.pipeline(checkpoint)

    def write():
        classify.save_pretrained(tmp_path / "pipeline")
        classify.model.save_pretrained(tmp_path / "shards", max_shard_size="50KB")
        tdbert.export(checkpoint, output_dir=tmp_path / "export", format="checkpoint", overwrite=True)

    assert {name.partition("/")[0] for name in written_twice(write, tmp_path)} == {"pipeline", "shards", "export"}


def test_other_weights_in_the_folder_stay_private(checkpoint, tmp_path):
    (tmp_path / "private.safetensors").touch(0o600)
    tdbert.pipeline(checkpoint).save_pretrained(tmp_path)
    assert (tmp_path / "private.safetensors").stat().st_mode & 0o777 == 0o600
