"""The card of exported corpora, which is also what tells `load_dataset` their configs."""

from collections import Counter
from collections.abc import Mapping

from datasets import Dataset, DatasetDict
from huggingface_hub import DatasetCardData

from tdbert.dataset_scripts.corpora import CORPORA
from tdbert.modeling.schema import LABELS, named

from .card_files import Card
from .plain_card import METADATA
from .rendering import render


def dataset_card(
    corpora: Mapping[str, DatasetDict], files: Mapping[str, Mapping[str, str]], *, conflict: bool, repo_id: str = ""
) -> Card:
    """Make the card of corpora with these files for their splits. Without `repo_id`, its example loads a folder."""
    metadata = DatasetCardData(
        pretty_name=f"Target-dependent sentiment: {', '.join(corpora)}",
        language=sorted({CORPORA[name].language for name in corpora}),
        license="mit" if set(corpora) == {"sample"} else "other",
        task_categories=["text-classification"],
        tags=METADATA["tags"],
        configs=[
            {"config_name": name, "data_files": [{"split": split, "path": path} for split, path in paths.items()]}
            for name, paths in files.items()
        ],
    )
    text = render(
        "dataset.md",
        metadata=metadata.to_yaml(),
        repo_id=repo_id,
        corpora={name: CORPORA[name] for name in corpora},
        counts={name: {split: _count(rows) for split, rows in splits.items()} for name, splits in corpora.items()},
        has_opinions=any("annotated" in rows.features for splits in corpora.values() for rows in splits.values()),
        has_statements=any("heading" in rows.features for splits in corpora.values() for rows in splits.values()),
        labels=LABELS if conflict else LABELS[:3],
    )
    return Card.stamped(text, None)


def _count(rows: Dataset) -> Counter[str]:
    counts = Counter(target["label"] for targets in rows["targets"] for target in named(targets))
    counts.update(texts=len(rows), targets=counts.total(), ignored=sum(map(len, rows["ignored"])))
    return counts
