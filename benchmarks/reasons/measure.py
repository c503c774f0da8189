"""Measure the report's reasons and topics. README.md, beside this file, defines each figure.

    python benchmarks/reasons/measure.py runs/reasons --split test --output topics.json

The folder keeps each input, `NAME.csv`, and its predictions, `NAME.predictions.jsonl`, which are made only if missing.
`with-names.json` there has the figures with the reasons' names. If BERTopic is installed, it is run on the same tweets.
"""

import argparse
import ast
import json
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from categories import plain_name, true_category

import tdbert
from tdbert.files.outputs import write_json
from tdbert.modeling.schema import all_targets
from tdbert.reporting.grouping.embedding import ENGLISH

YARDSTICK = Path(__file__).with_name("yardstick")
FILES = {
    "validation": ["bank_apps", "aware_social", "austin", "cfpb", "clothing"],
    "test": ["energy", "fabsa_549", "fabsa_685"],
}
TUNING_AIRLINES, TUNING_ORGANISATIONS = ["United", "Virgin America"], [727, 411, 514]
LABELS = {"1": "positive", "0": "neutral", "-1": "negative"}
PLANTED_RANK = 5
QUOTING_KEYS = ("named", "first_30", "groups", "planted", "found_as")


class ReportTables(NamedTuple):
    """A report's tables. `opinions.row` counts from 0."""

    reasons: pd.DataFrame
    opinions: pd.DataFrame
    topics_file: str

    def problems(self, count: int) -> dict[str, set[int]]:
        """Return the rows of each of the first problems, in the page's order."""
        names = self.reasons.reason[self.reasons.kind == "problem"].head(count)
        return {name: self.rows_of(name) for name in names}

    def rows_of(self, reason: str) -> set[int]:
        return set(self.opinions.row[self.opinions.reason == reason])


def read_yardstick(name: str) -> dict:
    """Read a file's reference labels: a sample of its rows, and their main problems."""
    return json.loads((YARDSTICK / f"{name}.json").read_bytes())


def inputs(split: str) -> dict[str, pd.DataFrame]:
    """Return each input's `text`, with any labels. The index is the row in the source."""
    data = Path(os.environ["TDBERT_DATA_DIR"])
    is_test = split == "test"
    tables = {}
    for name in FILES[split]:
        yardstick = read_yardstick(name)
        table = pd.read_csv(data / yardstick["file"])
        if "org_index" in table:
            table = table[table.org_index.isin(table.org_index[yardstick["rows"]])]
        texts = table[yardstick["text_column"]].dropna()
        texts = texts[~texts.duplicated() | texts.index.isin(yardstick["rows"])]
        if not is_test:  # 1,000 texts, the yardstick's among them.
            others = texts.drop(yardstick["rows"]).sample(frac=1, random_state=0).head(850)
            texts = pd.concat([texts[yardstick["rows"]], others]).sort_index()
        tables[name] = texts.to_frame("text")
    tweets = pd.read_csv(data / "feedback/airline_tweets.csv").dropna(subset="negativereason")
    tweets = tweets[(tweets.negativereason != "Can't Tell") & (tweets.airline.isin(TUNING_AIRLINES) != is_test)]
    fabsa = pd.read_csv(data / "feedback/fabsa.csv")
    tables["tweets"] = tweets[["text", "negativereason"]]
    tables["fabsa"] = fabsa.loc[fabsa.org_index.isin(TUNING_ORGANISATIONS) != is_test, ["text", "labels"]]
    return tables | {name: tdbert.load_corpus(name)[split].to_pandas()[["text"]] for name in ("hotels", "dining")}


def predictions(name: str, table: pd.DataFrame, folder: Path, model: str) -> list[dict]:
    """Return the rows of an input with their predictions."""
    source, file = folder / f"{name}.csv", folder / f"{name}.predictions.jsonl"
    if not file.exists():
        table.to_csv(source, index_label="source_row")
        tdbert.predict(model, source, output=file, text_column="text")
    with file.open(encoding="utf-8") as stream:
        return [json.loads(line) for line in stream]


def report(rows: list[dict], topics: str | list[str] = "auto", topics_file: str | None = None) -> ReportTables:
    """Run the report as a user would, on some predictions."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (folder / "earlier.txt").write_text(topics_file or "", encoding="utf-8")
        tdbert.report(
            folder / "in.jsonl", output=folder / "r.html", topics=folder / "earlier.txt" if topics_file else topics
        )
        reasons, opinions = (pd.read_csv(folder / f"r.{name}.csv") for name in ("reasons", "opinions"))
        return ReportTables(
            reasons, opinions.assign(row=opinions.row - 1), (folder / "r.topics.txt").read_text("utf-8")
        )


def main_problems(name: str, rows: list[dict], found: ReportTables) -> dict[str, object]:
    """Pair the yardstick's problems with reasons, one to one, the pair with the best F1 first."""
    yardstick, problems = read_yardstick(name), found.problems(30)
    counted = [
        {int(rows[index]["source_row"]) for index in members} & set(yardstick["rows"]) for members in problems.values()
    ]
    pairs = pd.DataFrame(
        {"problem": problem["description"], "reason": reason, "rank": rank}
        | {"have_it": len(problem["rows"]), "counted": len(sampled), "right": len(sampled & set(problem["rows"]))}
        for problem in yardstick["problems"]
        for rank, (reason, sampled) in enumerate(zip(problems, counted, strict=True), 1)
    )
    pairs = pairs[(pairs.right >= 2) & (pairs.right >= pairs.counted / 2)]
    named: list[dict] = []
    for pair in sorted(pairs.to_dict("records"), key=lambda pair: -pair["right"] / (pair["have_it"] + pair["counted"])):
        if all(pair["problem"] != other["problem"] and pair["reason"] != other["reason"] for other in named):
            named.append(pair)
    right, counted_in_all, have_it = (sum(pair[key] for pair in named) for key in ("right", "counted", "have_it"))
    return {
        "in_first_10": sum(pair["rank"] <= 10 for pair in named),
        "in_first_30": len(named),
        "precision": right / max(counted_in_all, 1),
        "recall": right / max(have_it, 1),
        "named": named,
        "first_30": {reason: len(members) for reason, members in problems.items()},
    }


def halves(rows: list[dict], whole: ReportTables) -> dict[str, object]:
    """Apply the even rows' topics file to the odd rows. Then repeat, with one problem removed from the even rows."""
    first = report(rows[::2])
    second = report(rows[1::2], topics_file=first.topics_file)
    both = first.reasons[first.reasons.kind == "problem"].head(10).merge(second.reasons, on="reason")
    overlap = (both.share_low_x <= both.share_high_y) & (both.share_low_y <= both.share_high_x)

    planted, members = list(whole.problems(PLANTED_RANK).items())[-1]
    without = report([row for index, row in enumerate(rows) if index % 2 == 0 and index not in members])
    second = report(rows[1::2], topics_file=without.topics_file)
    odd = {index // 2 for index in members if index % 2}
    best = second.reasons.loc[second.reasons.reason.map(lambda name: len(second.rows_of(name) & odd)).idxmax()]
    return {
        "names_kept": len(both),
        "intervals_overlap": int(overlap.sum()),
        "planted": planted,
        "found_as": best.reason,
        "is_new": bool(best.is_new),
        "planted_recall": len(second.rows_of(best.reason) & odd) / len(odd),
    }


def coverage_and_purity(groups: dict[str, set[int]], truth: pd.Series) -> dict[str, object]:
    """Coverage is the share of tweets in any group. Purity is the share that have their group's commonest label."""
    pure = sum(truth[sorted(rows)].value_counts().iloc[0] for rows in groups.values())
    return {
        "coverage": len(set().union(*groups.values())) / len(truth),
        "purity": float(pure / sum(map(len, groups.values()))),
        "groups": {name: len(rows) for name, rows in groups.items()},
    }


def tweets(rows: list[dict]) -> dict[str, object]:
    """Score the 30 largest problems and requests, and BERTopic's 30 largest topics with its defaults and a seed."""
    found, table = report(rows), pd.DataFrame(rows)
    largest = found.reasons[found.reasons.kind != "praise"].nlargest(30, "reviews").reason
    result = coverage_and_purity({name: found.rows_of(name) for name in largest}, table.negativereason)
    if find_spec("bertopic"):
        from bertopic import BERTopic
        from umap import UMAP

        reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=0)
        model = BERTopic(embedding_model=ENGLISH, umap_model=reducer)
        topics = np.array(model.fit_transform(table.text.tolist())[0])  # Numbered by size, with -1 for none.
        groups = {
            model.topic_labels_[index]: set(np.flatnonzero(topics == index))
            for index in range(min(30, topics.max() + 1))
        }
        result["bertopic"] = coverage_and_purity(groups, table.negativereason)
    return {"tweets": len(rows), **result}


def fabsa(rows: list[dict]) -> dict[str, object]:
    """Return the F1 of each review's pairs of aspect and label, with only the aspects' names as topics."""
    labels = [
        (index, *label.split(".")[1:]) for index, row in enumerate(rows) for label in ast.literal_eval(row["labels"])
    ]
    truth = {(index, aspect.replace("-", " "), LABELS[label]) for index, aspect, label in labels}
    names = sorted({aspect for _, aspect, _ in truth})
    opinions = report(rows, names).opinions
    given = set(opinions.loc[opinions.topic != "Other", ["row", "topic", "label"]].itertuples(index=False, name=None))
    return {"names": names, "reviews": len(rows), "f1": 2 * len(truth & given) / (len(truth) + len(given))}


def categories(corpus: str, split: str, rows: list[dict]) -> dict[str, object]:
    """Return the share of found opinions put under their category, with only the categories' names as topics."""
    records = tdbert.load_corpus(corpus)[split].to_list()
    labelled = (opinion for record in records for target in all_targets(record) for opinion in target["opinions"])
    names = sorted({plain_name(opinion["category"]) for opinion in labelled})
    truth = pd.Series(
        true_category(record, prediction, opinion)
        for record, row in zip(records, rows, strict=True)
        for prediction in row["predictions"]
        for opinion in prediction["opinions"] or [None]
    )
    is_right = report(rows, names).opinions.topic == truth
    return {"names": names, "with_a_category": int(truth.count()), "right": is_right[truth.notna()].mean()}


def without_quotes(results: dict) -> dict:
    """Leave out the names of reasons, which are other people's words."""
    kept = {key: value for key, value in results.items() if key not in QUOTING_KEYS}
    return {key: without_quotes(value) if isinstance(value, dict) else value for key, value in kept.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="tdbert:fast")
    parser.add_argument("--split", choices=FILES, default="validation")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    predicted = {name: predictions(name, table, args.folder, args.model) for name, table in inputs(args.split).items()}
    results: dict[str, object] = {"model": args.model, "split": args.split}
    for name in FILES[args.split]:
        whole = report(predicted[name])
        results[name] = main_problems(name, predicted[name], whole) | {"halves": halves(predicted[name], whole)}
    results |= {"tweets": tweets(predicted["tweets"]), "fabsa": fabsa(predicted["fabsa"])}
    results |= {name: categories(name, args.split, predicted[name]) for name in ("hotels", "dining")}
    write_json(args.folder / "with-names.json", results)
    write_json(args.output, without_quotes(results))
