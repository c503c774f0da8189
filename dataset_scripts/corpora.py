"""The table of built-in corpora, and loading one by name."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import datasets
from datasets.exceptions import DatasetGenerationError

from tdbert.dataset_scripts import builders, everyday_builder, open_feedback_builder, opinion_builders
from tdbert.dataset_scripts.sources import locate
from tdbert.files.quoting import did_you_mean

_SEMEVAL_TERMS = "SemEval data is reported to be for research use only, without redistribution."
_UNSTATED_TERMS = (
    "No licence is known for the texts themselves; a licence on the authors' repository may cover only its code. "
    "Check with the authors before sharing the data or using it beyond research."
)


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """A built-in corpus.

    Attributes:
        files: Each split's files, as paths relative to `TDBERT_DATA_DIR`.
        is_benchmark: Whether people labelled it, rather than a model.
        opinions_by_default: Whether `load_corpus` includes opinions when its `opinions` argument is left out.
        translation_of: The corpus that this one translates, line for line.
    """

    description: str
    credit: str
    terms: str = _UNSTATED_TERMS
    builder: type[builders.CorpusBuilder]
    files: Mapping[str, tuple[str, ...]]
    language: str = "en"
    has_conflict: bool = False
    is_benchmark: bool = True
    opinions_by_default: bool = False
    translation_of: str | None = None


_opinion_corpus = partial(Corpus, has_conflict=True, opinions_by_default=True)
PRODUCT_DOMAINS = ("beauty", "electronics", "fashion", "home")


def _split_files(*patterns: str, stems: tuple[str, ...] = ("train", "dev", "test")) -> dict[str, tuple[str, ...]]:
    """Name each split's files, by putting its stem into every pattern."""
    splits = zip(("train", "validation", "test"), stems, strict=True)
    return {split: tuple(pattern.format(stem) for pattern in patterns) for split, stem in splits}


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


def _aste(folder: str, source: str) -> Corpus:
    return _opinion_corpus(
        files=_split_files(f"aste/{folder}/{{}}.txt"),
        description=f"Sentences of {source}, with the opinion words of each target.",
        credit="Xu et al. (2020), ASTE-Data-V2, built on SemEval data and the opinion words of Fan et al. (2019)",
        terms=f"Derived from SemEval. {_SEMEVAL_TERMS}",
        builder=opinion_builders.Aste,
        has_conflict=False,
    )


def _acos(stem: str, source: str, terms: str) -> Corpus:
    return _opinion_corpus(
        files=_split_files(f"acos/{stem}_quad_{{}}.tsv"),
        description=f"Sentences of {source}, with opinions, unnamed targets and categories.",
        credit="Cai et al. (2021), ACOS",
        terms=terms,
        builder=opinion_builders.Acos,
    )


def _memd(folder: str, subject: str) -> Corpus:
    return _opinion_corpus(
        files=_split_files(f"memd/{folder}/{{}}.json", stems=("Train", "Dev", "Test")),
        description=f"Sentences from reviews of {subject}, with opinions, unnamed targets and categories.",
        credit="Cai et al. (2023), MEMD-ABSA",
        builder=opinion_builders.Memd,
    )


def _mabsa(language: str) -> Corpus:
    note = "" if language == "en" else " Machine-translated from the English."
    return _opinion_corpus(
        description=f"Sentences about laptops and restaurants, with unnamed targets and categories.{note}",
        credit="Wu et al. (2025), M-ABSA, built on ACOS and SemEval-2016",
        terms=f"It states no licence, and is derived in part from SemEval-2016. {_SEMEVAL_TERMS}",
        builder=opinion_builders.Mabsa,
        files=_split_files(*(f"mabsa/{domain}/{language}/{{}}.txt" for domain in ("laptop", "restaurant"))),
        language=language,
        translation_of=None if language == "en" else "mabsa-en",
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
    "everyday": _opinion_corpus(
        description="Invented feedback from many domains, with statements. Model-labelled, and not a benchmark.",
        credit="Written and labelled by a language model for tdbert",
        terms="MIT licence, as part of tdbert.",
        builder=everyday_builder.Everyday,
        files=everyday_builder.FILES,
        is_benchmark=False,
    ),
    "everyday-languages": _opinion_corpus(
        description="Texts like those of `everyday`, in 15 other languages. Model-labelled, and not a benchmark.",
        credit="Written and labelled by a language model for tdbert",
        terms="MIT licence, as part of tdbert.",
        builder=everyday_builder.Everyday,
        files=everyday_builder.LANGUAGE_FILES,
        language="multilingual",
        is_benchmark=False,
    ),
    "open-feedback": _opinion_corpus(
        description="Real reviews, complaints and surveys, with statements. Model-labelled, and not a benchmark.",
        credit=(
            "Labelled by a language model for tdbert. The texts are from the US Consumer Financial Protection Bureau, "
            "the City of Austin, nicapotato (Kaggle), Khosasi (2024), Ganapathibhotla and Liu (2008), Hu and Liu "
            "(2004), Ding, Liu and Yu (2008), Abraham et al. (2022), Potts et al. (2021) and Casanueva et al. (2020)"
        ),
        terms=(
            "The labels are under the MIT licence. The texts are stated to be CC0 or CC BY 4.0, some at second hand, "
            "except Austin's: the city publishes them as open data, and its licence statement was not seen."
        ),
        builder=open_feedback_builder.OpenFeedback,
        files=open_feedback_builder.FILES,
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
        builder=opinion_builders.SemEval2016,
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
        builder=opinion_builders.Dmaste,
        files=_split_files(*(f"dmaste/{domain}/{{}}.txt" for domain in PRODUCT_DOMAINS)),
        has_conflict=True,
    ),
    "laptop-aste": _aste("laptop14", "`laptop`"),
    "restaurant-aste": _aste("rest14", "`restaurant`"),
    "restaurant15-aste": _aste("rest15", "SemEval-2015's restaurant reviews"),
    "restaurant16-aste": _aste("rest16", "`restaurant16`"),
    "laptop-acos": _acos("laptop", "laptop reviews", _UNSTATED_TERMS),
    "restaurant-acos": _acos("rest16", "`restaurant16`", f"Derived from SemEval-2016. {_SEMEVAL_TERMS}"),
    "books": _memd("Books", "books"),
    "clothing": _memd("Clothing", "clothes"),
    "hotels": _memd("Hotel", "hotels"),
    "dining": _memd("Restaurant", "restaurants"),
    **{f"mabsa-{language}": _mabsa(language) for language in ("ar", "de", "en", "es", "fr", "ja", "ru", "tr", "zh")},
    "open-domain": Corpus(
        description="Reviews of many domains, as they were typed. Its authors call it too noisy to evaluate on.",
        credit="Toledo-Ronen et al. (2022), TSA-MD",
        builder=builders.TsaMd,
        files={"train": ("tsa-md/TSA-MD.train.json",), "validation": ("tsa-md/TSA-MD.dev.json",)},
    ),
}


def load_corpus(name: str, conflict: bool = False, opinions: bool | None = None) -> datasets.DatasetDict:
    """Load a built-in corpus as records, from `TDBERT_DATA_DIR` if that is set, or else from a cached download.

    Args:
        name: A key of `CORPORA`, such as "restaurant".
        conflict: Whether conflict is a class. If not, its spans are in each record's `ignored`.
        opinions: Whether records have opinions and unnamed targets, where the corpus marks any. By default, only in
            the corpora that are made for them, and not in `products` or `restaurant16`.

    Returns:
        The corpus's splits, out of `train`, `validation`, `test` and `test_mt`.
    """
    if name not in CORPORA:
        raise ValueError(describe_unknown_corpus(name))
    corpus = CORPORA[name]
    files = {split: [locate(file) for file in names] for split, names in corpus.files.items()}
    # A builder's cache goes on serving old rows after a file, or our code, has changed. Building takes about a
    # second, so nothing is kept.
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as undo:
        if datasets.is_progress_bar_enabled():
            datasets.disable_progress_bars()
            undo.callback(datasets.enable_progress_bars)
        if opinions is None:
            opinions = corpus.opinions_by_default
        with_opinions = opinions and bool(corpus.builder.layers)
        settings = {"files": files, "conflict": conflict, "opinions": with_opinions}
        builder = corpus.builder(cache_dir=scratch, config_name=name, config_id=name, **settings)
        try:
            builder.download_and_prepare()
        except DatasetGenerationError as error:
            raise (error.__cause__ or error) from None  # The wrapper says only that "an error occurred".
        return builder.as_dataset(in_memory=True)


def describe_unknown_corpus(name: str) -> str:
    """Say that there is no such corpus, which name is nearest, and what the names are."""
    hint = did_you_mean(str(name).lower(), CORPORA)
    return f"There is no corpus named {name!r}.{hint} The built-in corpora are: {', '.join(CORPORA)}."
