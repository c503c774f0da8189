"""The table of built-in corpora, and loading one by name."""

import difflib
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import datasets
from datasets.exceptions import DatasetGenerationError

from tdbert.dataset_scripts import builders
from tdbert.dataset_scripts.sources import locate


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """A built-in corpus.

    Attributes:
        description: What the texts and targets are, in a sentence or two.
        credit: Who labelled and published it.
        terms: What is known about using and sharing it.
        builder: The `datasets` builder that reads its format.
        files: The files of each split, as they are named under `TDBERT_DATA_DIR`.
        language: An ISO 639-1 code.
        has_conflict: Whether any target is labelled conflict.
        is_benchmark: Whether people labelled it, so that results on it are worth reporting.
    """

    description: str
    credit: str
    terms: str
    builder: type[builders.CorpusBuilder]
    files: Mapping[str, tuple[str, ...]]
    language: str = "en"
    has_conflict: bool = False
    is_benchmark: bool = True


_SEMEVAL_2014 = "Pontiki et al. (2014), SemEval-2014 Task 4"
_ARTS = "Xing et al. (2020), ARTS, built on the SemEval-2014 test sets of Pontiki et al. (2014)"
_SEMEVAL_TERMS = "SemEval data is reported to be for research use only, without redistribution."
_UNSTATED_TERMS = (
    "No licence is known for the texts themselves; a licence on the authors' repository may cover only its code. "
    "Check with the authors before sharing the data or using it beyond research."
)
PRODUCT_DOMAINS = ("beauty", "electronics", "fashion", "home")

CORPORA: dict[str, Corpus] = {
    "sample": Corpus(
        description="Review sentences from several domains, for a first run. Model-labelled, and not a benchmark.",
        credit="Written and labelled by a language model for tdbert",
        terms="MIT licence, as part of tdbert.",
        builder=builders.Sample,
        files={"train": ("sample/train.jsonl",), "test": ("sample/test.jsonl",)},
        is_benchmark=False,
    ),
    "laptop": Corpus(
        description="Sentences from laptop reviews, with their aspect terms.",
        credit=_SEMEVAL_2014,
        terms=_SEMEVAL_TERMS,
        builder=builders.SemEval2014,
        files={"train": ("semeval2014/Laptop_Train_v2.xml",), "test": ("semeval2014/Laptops_Test_Gold.xml",)},
        has_conflict=True,
    ),
    "restaurant": Corpus(
        description="Sentences from restaurant reviews, with their aspect terms.",
        credit=_SEMEVAL_2014,
        terms=_SEMEVAL_TERMS,
        builder=builders.SemEval2014,
        files={"train": ("semeval2014/Restaurants_Train_v2.xml",), "test": ("semeval2014/Restaurants_Test_Gold.xml",)},
        has_conflict=True,
    ),
    "twitter": Corpus(
        description="Tweets, each with one target: a person, product or company.",
        credit="Dong et al. (2014)",
        terms=_UNSTATED_TERMS,
        builder=builders.Twitter,
        files={"train": ("twitter/train.raw",), "test": ("twitter/test.raw",)},
    ),
    "mams": Corpus(
        description="Sentences from restaurant reviews, each with several targets whose labels differ.",
        credit="Jiang et al. (2019), MAMS",
        terms=_UNSTATED_TERMS,
        builder=builders.SemEval2014,
        files={"train": ("mams/train.xml",), "validation": ("mams/val.xml",), "test": ("mams/test.xml",)},
    ),
    "restaurant16": Corpus(
        description="Sentences from restaurant reviews, with their opinion targets. Many are also in `restaurant`.",
        credit="Pontiki et al. (2016), SemEval-2016 Task 5",
        terms=_SEMEVAL_TERMS,
        builder=builders.SemEval2016,
        files={
            "train": ("semeval2016/ABSA16_Restaurants_Train_SB1_v2.xml",),
            "test": ("semeval2016/EN_REST_SB1_TEST.xml.gold",),
        },
        has_conflict=True,
    ),
    "laptop-arts": Corpus(
        description="The `laptop` test targets, with rewritten variants that test robustness.",
        credit=_ARTS,
        terms=f"Derived from SemEval-2014. {_SEMEVAL_TERMS}",
        builder=builders.Arts,
        files={"test": ("arts/laptop_test_enriched.json",)},
    ),
    "restaurant-arts": Corpus(
        description="The `restaurant` test targets, with rewritten variants that test robustness.",
        credit=_ARTS,
        terms=f"Derived from SemEval-2014. {_SEMEVAL_TERMS}",
        builder=builders.Arts,
        files={"test": ("arts/rest_test_enriched.json",)},
    ),
    "news": Corpus(
        description="Sentences from political news, with people as targets. `test_mt` has several in each sentence.",
        credit="Hamborg and Donnay (2021), NewsMTSC",
        terms=_UNSTATED_TERMS,
        builder=builders.NewsMtsc,
        files={
            "train": ("newsmtsc/train.jsonl",),
            "test": ("newsmtsc/devtest_rw.jsonl",),
            "test_mt": ("newsmtsc/devtest_mt.jsonl",),
        },
    ),
    "products": Corpus(
        description="Whole product reviews (beauty, electronics, fashion and home), already split into words.",
        credit="Xu et al. (2023), DMASTE",
        terms=_UNSTATED_TERMS,
        builder=builders.Dmaste,
        files={
            split: tuple(f"dmaste/{domain}/{stem}.txt" for domain in PRODUCT_DOMAINS)
            for split, stem in {"train": "train", "validation": "dev", "test": "test"}.items()
        },
        has_conflict=True,
    ),
}


def load_corpus(name: str, conflict: bool = False) -> datasets.DatasetDict:
    """Load a built-in corpus as records, from `TDBERT_DATA_DIR` if that is set, and else by a cached download.

    Args:
        name: A key of `CORPORA`, such as "restaurant".
        conflict: Whether conflict is a class. If not, its spans are in each record's `ignored`.

    Returns:
        Those of the splits `train`, `validation`, `test` and `test_mt` that the corpus has.
    """
    if name not in CORPORA:
        raise ValueError(describe_unknown_corpus(name))
    corpus = CORPORA[name]
    files = {split: [locate(file) for file in names] for split, names in corpus.files.items()}
    # A builder's cache goes on serving old rows after a file, or our code, has changed. Building takes about a
    # second, so nothing is kept.
    with tempfile.TemporaryDirectory() as scratch, _no_progress_bars():
        builder = corpus.builder(cache_dir=scratch, config_name=name, config_id=name, files=files, conflict=conflict)
        try:
            builder.download_and_prepare()
        except DatasetGenerationError as error:
            raise (error.__cause__ or error) from None  # The wrapper says only that "an error occurred".
        return builder.as_dataset(in_memory=True)


def describe_unknown_corpus(name: str) -> str:
    """Say that there is no such corpus, which name is nearest, and what the names are."""
    nearest = difflib.get_close_matches(str(name).lower(), CORPORA, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"There is no corpus named {name!r}.{hint} The built-in corpora are: {', '.join(CORPORA)}."


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    enabled = datasets.is_progress_bar_enabled()
    if enabled:
        datasets.disable_progress_bars()
    try:
        yield
    finally:
        if enabled:
            datasets.enable_progress_bars()
