"""The table of built-in corpora, and loading one by name."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import datasets
from datasets.exceptions import DatasetGenerationError

from tdbert.dataset_scripts import builders
from tdbert.dataset_scripts.sources import locate
from tdbert.files.findings import did_you_mean

_SEMEVAL_TERMS = "SemEval data is reported to be for research use only, without redistribution."
_UNSTATED_TERMS = (
    "No licence is known for the texts themselves; a licence on the authors' repository may cover only its code. "
    "Check with the authors before sharing the data or using it beyond research."
)


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """A built-in corpus. Its `files` are named as under `TDBERT_DATA_DIR`. It `is_benchmark` if people labelled it."""

    description: str
    credit: str
    terms: str = _UNSTATED_TERMS
    builder: type[builders.CorpusBuilder]
    files: Mapping[str, tuple[str, ...]]
    language: str = "en"
    has_conflict: bool = False
    is_benchmark: bool = True


PRODUCT_DOMAINS = ("beauty", "electronics", "fashion", "home")


def _semeval_2014(domain: str, train: str, test: str) -> Corpus:
    return Corpus(
        description=f"Sentences from {domain} reviews, with their aspect terms.",
        credit="Pontiki et al. (2014), SemEval-2014 Task 4",
        terms=_SEMEVAL_TERMS,
        builder=builders.SemEval2014,
        files={"train": (f"semeval2014/{train}",), "test": (f"semeval2014/{test}",)},
        has_conflict=True,
    )


def _arts(corpus: str, file: str) -> Corpus:
    return Corpus(
        description=f"The `{corpus}` test targets, with rewritten variants that test robustness.",
        credit="Xing et al. (2020), ARTS, built on the SemEval-2014 test sets of Pontiki et al. (2014)",
        terms=f"Derived from SemEval-2014. {_SEMEVAL_TERMS}",
        builder=builders.Arts,
        files={"test": (f"arts/{file}",)},
    )


CORPORA: dict[str, Corpus] = {
    "sample": Corpus(
        description="Review sentences from several domains, for a first run. Model-labelled, and not a benchmark.",
        credit="Written and labelled by a language model for tdbert",
        terms="MIT licence, as part of tdbert.",
        builder=builders.Sample,
        files={"train": ("sample/train.jsonl",), "test": ("sample/test.jsonl",)},
        is_benchmark=False,
    ),
    "laptop": _semeval_2014("laptop", "Laptop_Train_v2.xml", "Laptops_Test_Gold.xml"),
    "restaurant": _semeval_2014("restaurant", "Restaurants_Train_v2.xml", "Restaurants_Test_Gold.xml"),
    "twitter": Corpus(
        description="Tweets, each with one target: a person, product or company.",
        credit="Dong et al. (2014)",
        builder=builders.Twitter,
        files={"train": ("twitter/train.raw",), "test": ("twitter/test.raw",)},
    ),
    "mams": Corpus(
        description="Sentences from restaurant reviews, each with several targets whose labels differ.",
        credit="Jiang et al. (2019), MAMS",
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
    "laptop-arts": _arts("laptop", "laptop_test_enriched.json"),
    "restaurant-arts": _arts("restaurant", "rest_test_enriched.json"),
    "news": Corpus(
        description="Sentences from political news, with people as targets. `test_mt` has several in each sentence.",
        credit="Hamborg and Donnay (2021), NewsMTSC",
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
    hint = did_you_mean(str(name).lower(), CORPORA)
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
