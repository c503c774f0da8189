"""TD-BERT (Gao et al. 2019) as a checkpoint: the class that is loaded, saved and pushed. `network.py` has its layers.

transformers saves this file with all that it imports. It imports the pipeline, so that every checkpoint carries that.
"""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from huggingface_hub import HfApi, ModelCardData
from transformers import AutoTokenizer, PreTrainedTokenizerBase
from transformers.dynamic_module_utils import get_class_from_dynamic_module

from .network import TargetDependentNetwork
from .pipeline_tdbert import TASK, TargetSentimentPipeline

# An earlier push's weights would be loaded in place of new ones that are sharded differently.
WEIGHT_FILES = ["model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"]
SAVING_OPTIONS = ("variant", "safe_serialization", "save_peft_format", "save_original_format")


class TargetDependentModel(TargetDependentNetwork):
    """The base of every variant. The tdbert package extends it, to write cards and to guard uploads."""

    variant: ClassVar[str]  # Its name in configs and flags.
    title: ClassVar[str]  # Its name on cards.
    asks_question: ClassVar[bool] = False
    hub_options: Mapping[str, str] = {}  # Those given to `from_pretrained`, kept to load the tokenizer later.
    loaded_vocab_size: int | None = None
    writes_gitignore = True  # Whether saving writes a .gitignore. See `_ignore_pickles`.
    _auto_class: str | None = "AutoModel"  # type: ignore[assignment]

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a whole checkpoint, in float32 unless `dtype` names another type."""
        name, config = pretrained_model_name_or_path, kwargs.get("config")
        if kwargs.get("trust_remote_code") and config and getattr(config, "variant", cls.variant) != cls.variant:
            # `AutoModel` caches remote classes by folder name, so it may have picked another checkpoint's variant.
            model_class: Any = get_class_from_dynamic_module(config.auto_map["AutoModel"], name)
            return model_class.from_pretrained(name, *args, **kwargs)
        if kwargs.get("dtype") in (None, "auto") and kwargs.get("torch_dtype") in (None, "auto"):
            kwargs["dtype"] = torch.float32
        loaded: Any = super().from_pretrained(name, *args, **{**kwargs, "output_loading_info": True})
        model, missing = loaded[0], sorted(loaded[1]["missing_keys"])
        if missing:
            raise ValueError(
                f"{name} is not a whole tdbert checkpoint: it lacks {len(missing)} weights, such as {missing[0]}. "
                "Copy or download it again."
            )
        model.hub_options = {key: kwargs[key] for key in ("subfolder", "cache_dir", "revision") if kwargs.get(key)}
        model.loaded_vocab_size = model.config.encoder_config.vocab_size
        return loaded if kwargs.get("output_loading_info") else model

    def save_pretrained(self, save_directory: Any, *args: Any, push_to_hub: bool = False, **kwargs: Any) -> None:
        """Save the weights with the code that runs them. To push, it takes `repo_id` and `push_to_hub`'s options."""
        if os.path.isfile(save_directory):  # The inherited method only logs this.
            raise FileExistsError(f"{save_directory} is a file. Give a folder to save the model in.")
        pipeline = f"pipeline_tdbert.{TargetSentimentPipeline.__name__}"
        self.config.custom_pipelines = {TASK: {"impl": pipeline, "pt": ["AutoModel"]}}
        super().save_pretrained(save_directory, *args, **kwargs)
        if self.writes_gitignore and os.path.isdir(save_directory):
            _ignore_pickles(Path(save_directory))
        if push_to_hub and kwargs.pop("is_main_process", True):
            repo_id = kwargs.pop("repo_id", None) or Path(save_directory).resolve().name
            self.push_to_hub(repo_id, **{name: value for name, value in kwargs.items() if name not in SAVING_OPTIONS})

    def push_to_hub(self, repo_id: str, *, tokenizer: PreTrainedTokenizerBase | None = None, **options: Any) -> Any:
        """Upload the weights, the code and the tokenizer, by default the checkpoint's. A README is never replaced."""
        if torch.distributed.is_available() and torch.distributed.is_initialized() and torch.distributed.get_rank():
            return None
        token, private, tags = (options.pop(name, None) for name in ("token", "private", "tags"))
        api, revision = HfApi(token=token), options.get("revision")
        if tokenizer is None:
            if self.config.encoder_config.vocab_size != self.loaded_vocab_size:
                raise ValueError("The vocabulary has been resized. Pass its tokenizer, as in tokenizer=tokenizer.")
            loading = {"config": self.config, "token": token, "trust_remote_code": False, **self.hub_options}
            tokenizer = AutoTokenizer.from_pretrained(self.name_or_path, **loading)
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # Without files, transformers may make an empty one.
            raise ValueError('The checkpoint has no tokenizer. Pass it: push_to_hub("name", tokenizer=tokenizer).')
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if private and not api.repo_info(repo_id).private:  # The Hub ignores `private` for a repository that exists.
            raise ValueError(f"{repo_id} exists and is public, so nothing was uploaded. Choose another name.")
        if revision and not revision.startswith("refs/pr/"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            saving = {name: options.pop(name) for name in ("max_shard_size", "state_dict") if name in options}
            self.save_pretrained(folder, **saving)
            Path(folder, ".gitignore").unlink(missing_ok=True)
            tokenizer.save_pretrained(folder)
            if not api.file_exists(repo_id, "README.md", revision=revision):
                metadata = ModelCardData(library_name="transformers", tags=[tags] if isinstance(tags, str) else tags)
                Path(folder, "README.md").write_text(f"---\n{metadata.to_yaml()}\n---\n", encoding="utf-8")
            return api.upload_folder(repo_id=repo_id, folder_path=folder, delete_patterns=WEIGHT_FILES, **options)


def _ignore_pickles(folder: Path) -> None:
    """Keep a plain `Trainer` from uploading its pickled arguments, which can hold a token. The Hub obeys .gitignore."""
    # While it trains, `Trainer` saves into checkpoint-N, and uploads the folder above.
    for place in (folder, folder.parent) if folder.match("checkpoint-[0-9]*") else (folder,):
        earlier = file.read_bytes() if (file := place / ".gitignore").exists() else b""
        if b"training_args.bin" not in earlier.split():
            file.write_bytes(earlier + b"\ntraining_args.bin\n")


class BertForTargetDependentClassification(TargetDependentModel):
    """TD-BERT: classifies the maximum over each target's token vectors. One encoder pass serves all targets."""

    variant = "td"
    title = "TD-BERT"
