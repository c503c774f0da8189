import importlib
import json
import re
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

from tdbert.dataset_scripts.corpora import CORPORA, load_corpus
from tdbert.dataset_scripts.open_labels import LABELS_FOLDER, LabelledOpinion, read_labelled, read_stored
from tdbert.dataset_scripts.open_texts import READERS, OpenText, read_texts


def reviews(*rows):
    return json.dumps(
        [{"original_id": id_, "is_original": original, "description": text} for id_, original, text in rows]
    )


FILES = {
    "austin.csv": 'id,text\r\n1,\r\n2,"Hello.\r\nMend the pier"\r\n',
    "banking77.csv": "text,category\nWhere is it?,card_arrival\n",
    "cfpb.csv": "Product,Consumer complaint narrative\nLoan,XXXX lost it.\n",
    "steam.csv": "review,cleaned_review,label_recommended\n[b]Dull[/b],Dull,0\n",
    "dynasent_dev.jsonl": '{"sentence": "One.", "prompt_data": {"prompt_sentence": "Not ours."}}\n',
    "dynasent_test.jsonl": '{"sentence": "Two."}\n',
    "clothing.csv.zip": {
        "Womens Clothing E-Commerce Reviews.csv": ",Title,Review Text,Rating\n0,Meh,Thin,3\n1,,Soft,4\n"
    },
    "pros_cons.zip": {
        "pros_cons/IntegratedCons.txt": "  <Cons>lid</Cons>\n",
        "pros_cons/IntegratedPros.txt": "  <Pros>fit &amp; finish</Pros>\n",
    },
    "product_reviews_1.zip": {"p/b.txt": "* Header\n[t] a title \nlid[-1]##bad lid . \n", "p/README.txt": "## no\n"},
    "product_reviews_2.zip": {"p/a.txt": "##It came.\n"},
    "cebab.zip": {
        "CEBaB-v1.1/train_inclusive.json": reviews(("0", False, "Cold pie"), ("0", True, "Hot pie")),
        "CEBaB-v1.1/dev.json": reviews(("1", True, "Loud")),
        "CEBaB-v1.1/test.json": reviews(),
    },
}
TEXTS = {
    "austin": [OpenText(""), OpenText("Hello.\r\nMend the pier")],
    "banking77": [OpenText("Where is it?")],
    "cebab": [OpenText("Cold pie", original_row=1), OpenText("Hot pie"), OpenText("Loud")],
    "cfpb": [OpenText("XXXX lost it.")],
    "clothing": [OpenText("Thin", is_happy=False), OpenText("Soft", is_happy=True)],
    "clothing_titles": [OpenText("Meh", is_happy=False), OpenText("", is_happy=True)],
    "dynasent": [OpenText("One."), OpenText("Two.")],
    "product_reviews": [OpenText("a title"), OpenText("bad lid ."), OpenText("It came.")],
    "pros_cons": [OpenText("fit & finish", "Pros", is_happy=True), OpenText("lid", "Cons", is_happy=False)],
    "steam": [OpenText("Dull", is_happy=False)],
}


@pytest.fixture
def invented_sources(tmp_path, monkeypatch):
    (tmp_path / "open").mkdir()
    for name, content in FILES.items():
        if isinstance(content, str):
            (tmp_path / "open" / name).write_bytes(content.encode())
        else:
            with ZipFile(tmp_path / "open" / name, "w") as archive:
                for member, text in content.items():
                    archive.writestr(member, text)
    monkeypatch.setenv("TDBERT_DATA_DIR", str(tmp_path))


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    names = ("agreement", "answers", "batches", "choosing", "drawing", "storing")
    return SimpleNamespace(**{name: importlib.import_module(f"labelling.{name}") for name in names})


@pytest.mark.parametrize("source", READERS)
def test_a_source_gives_its_texts_in_order(invented_sources, source):
    assert read_texts(source) == TEXTS[source]


def test_answers_are_stored_as_offsets_and_joined_to_their_texts(invented_sources, tool, tmp_path):
    item = tool.batches.Item("austin", 1, (8, 21), "", "Mend the pier")
    answered = [(item, tool.answers.parse_answer("-r pier|mend", item.text))]
    tool.storing.store_answers(answered, 2, replace=False, folder=tmp_path)
    stored = '{"row":1,"passage":[8,21],"round":2,"opinions":[["-r",[9,13],[0,4],[0,13]]]}\n'
    assert (tmp_path / "austin.jsonl").read_text() == stored
    opinion = LabelledOpinion((9, 13), (0, 4), (0, 13), "negative", "request", implied=False)
    assert list(read_labelled("austin", tmp_path)) == [(1, 2, "Mend the pier", None, [opinion], [])]

    skipped = tool.answers.parse_answer("skip", item.text)
    with pytest.raises(SystemExit, match="has labels already"):
        tool.storing.store_answers([(item, skipped)], 3, replace=False, folder=tmp_path)
    with pytest.raises(SystemExit, match="not the source's"):
        tool.storing.store_answers([(item._replace(text="Mend a pier"), skipped)], 3, replace=True, folder=tmp_path)
    tool.storing.store_answers([(item, skipped)], 3, replace=True, folder=tmp_path)
    assert list(read_labelled("austin", tmp_path)) == []


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("Dry tent. The tent is HEAVY", "-s tent|heavy", "-s tent|HEAVY|tent is HEAVY"),
        ("So it tore, and it won’t fold up", "-s _|won't fold|it..up", "-s _|won’t fold|it won’t fold up"),
        ("They sold my¶loan twice!", "-s _|~sold..loan|*", "-s~ _|sold my¶loan|They sold my¶loan twice"),
        ("straps, strap", "-s strap|= || 0 straps", "-s~ strap|strap|strap || 0 straps"),
        ("good tea, good jam", "+s jam|good@2", "+s jam|good|good jam"),
    ],
)
def test_quoted_words_are_placed(tool, text, line, expected):
    assert tool.answers.describe(tool.answers.parse_answer(line, text), text) == expected


def test_the_builder_joins_labels_to_their_passages(invented_sources, tmp_path, monkeypatch):
    praise = [["+s", [0, 6], [0, 6], [0, 6]], ["-r~", None, [0, 6], [0, 6]]]
    rows = [
        {"row": 0, "passage": [6, 12], "round": 1, "opinions": praise},
        {"row": 0, "passage": [0, 3], "round": 1, "skipped": True},
        {"row": 1, "passage": [0, 3], "round": 1, "mentions": [[0, 3]]},
    ]
    labels = tmp_path / "pros_cons.jsonl"
    labels.write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.setattr("tdbert.dataset_scripts.corpora.locate", lambda name: labels)
    first, second = load_corpus("open-feedback")["validation"].to_list()
    assert [(record["text"], record["heading"], record["domain"]) for record in (first, second)] == [
        ("finish", "Pros", "pros_cons"),
        ("lid", "Cons", "pros_cons"),
    ]
    whole = {"start": 0, "end": 6}
    assert [(target["start"], target["opinions"]) for target in first["targets"]] == [
        (0, [whole | {"label": "positive", "implied": None, "kind": "specific", "statement": whole}]),
        (None, [whole | {"label": "negative", "implied": True, "kind": "request", "statement": whole}]),
    ]
    assert second["targets"] == [{"start": 0, "end": 3, "label": "neutral", "opinions": [], "hard": False}]


def test_the_corpus_has_15000_texts_from_every_source_and_holds_a_whole_one_out():
    counts = {source: sum(not labels.get("skipped") for labels in read_stored(source)) for source in READERS}
    assert sum(counts.values()) >= 15_000 and all(counts.values())
    sources = {split: {Path(name).stem for name in names} for split, names in CORPORA["open-feedback"].files.items()}
    assert sources == {"train": READERS.keys() - {"steam"}, "validation": {"steam"}}


def test_the_least_sure_texts_of_each_source_are_chosen(tool, monkeypatch):
    # Their doubts are 0.1, 0.4, 0.5 / 2 ** 0.5 and 0 in one source, and 0.01 and 0.02 in the other.
    scores = {"a": [0.9], "b": [0.4], "c": [0.75, 0.25], "d": [], "e": [0.99], "f": [0.98]}
    items = [tool.batches.Item("austin" if text < "e" else "cfpb", 0, (0, 1), "", text) for text in scores]

    def classify(inputs):
        for item in inputs:
            numbered = enumerate(scores[item["text"]])
            yield [{"opinions": [{"start": n, "end": n + 1, "label": "negative", "score": s} for n, s in numbered]}]

    classify.model = SimpleNamespace(config=SimpleNamespace())
    monkeypatch.setattr("tdbert.pipeline", lambda *_, **__: classify)
    assert [item.text for item in tool.choosing.least_sure(items, "a model", 3)] == ["b", "c", "f"]
    assert [item.text for item in tool.choosing.least_sure(items[:4], "a model", 1)] == ["b"]


def test_every_bad_or_missing_answer_is_listed(tool, tmp_path):
    items = {
        number: tool.batches.Item("austin", 0, (0, 26), "", "good tea good jam, too hot") for number in range(1, 9)
    }
    lines = ["1 +s te|hot", "2 +s tea|good", "3 +r jam|hot", "4 -s _|hot|tea..jam", "5 -s _|hot || -s _|too hot"]
    (tmp_path / "answers").write_text("\n".join([*lines, "6 wrong", "6 _", "9 _"]))
    answers, problems = tool.answers.read_answers(tmp_path / "answers", items)
    causes = ["not an id", "not in the text", "more than once", "write `0", "does not hold", "overlap", "missing: 7-8"]
    assert list(answers) == [6]
    assert all(cause in problem for cause, problem in zip(causes, problems, strict=True))


def test_the_guidelines_examples_are_good_answers(tool):
    examples = re.findall(r"^(?:\[\w+\] )?(.+)\n\d+ (.+)$", (LABELS_FOLDER / "README.md").read_text("utf-8"), re.M)
    assert len(examples) >= 10
    for text, line in examples:
        tool.answers.parse_answer(line, text)


def test_agreement_is_as_worked_by_hand(tool):
    lines = [("-s tea|too hot || +s jam|fine", "-v _|hot || 0s jam|fine"), ("-s tea|hot", "_"), ("_", "_"), ("_", "_")]
    pairs = [tuple(tool.answers.parse_answer(line, "tea too hot, jam fine") for line in pair) for pair in lines]
    opinions, targets, _, kind, _, statements, _, kappa = tool.agreement.measure_agreement(pairs).values()
    # One match among 3 + 2 opinions and 3 + 1 targets. "hot" is 3 of 11 characters. 3 of 4 agree, 2 by chance.
    assert (opinions, targets, kind, statements, kappa) == pytest.approx((2 / 5, 2 / 4, 0, 3 / 11, 0.5))


def test_a_long_text_is_split_between_sentences(tool):
    sentence = "word " * 49 + "ends."  # 250 characters.
    assert tool.drawing.split_passages(" ".join([sentence] * 3)) == [(0, 501), (502, 752)]
    assert tool.drawing.split_passages(" One.\n\nTwo \n") == [(1, 10)]


def test_a_draw_repeats_nothing(tool, monkeypatch):
    texts = ["Mend the pier", "mend the PIER!", "Plant limes", "Dredge the canal", "Light the quay"]
    monkeypatch.setattr(tool.drawing, "read_texts", lambda source: [OpenText(text) for text in texts])
    monkeypatch.setattr(tool.drawing, "read_stored", lambda source: [{"row": 0, "passage": [0, 13]}])
    drawn = [tool.batches.Item("austin", 2, (0, 11), "", "Plant limes")]
    [batch] = tool.drawing.draw_batches(1, 2, 0, drawn, {"austin": 1})
    assert sorted(item.row for item in batch) == [3, 4]
    with pytest.raises(SystemExit, match="too few texts"):
        tool.drawing.draw_batches(1, 3, 0, drawn, {"austin": 1})


@pytest.mark.parametrize("source", READERS)
def test_stored_spans_are_whole_words_of_their_texts(data_dir, source):
    def is_whole_words(text, span):
        start, end = span
        splits_a_word = any(0 < edge < len(text) and text[edge - 1 : edge + 1].isalnum() for edge in span)
        return 0 <= start < end <= len(text) and not splits_a_word

    stored, texts = read_stored(source), read_texts(source)
    assert len({(labels["row"], *labels["passage"]) for labels in stored}) == len(stored)
    for labels in stored:
        assert labels.keys() <= {"row", "passage", "round", "opinions", "mentions", "skipped"}
        assert is_whole_words(texts[labels["row"]].text, labels["passage"]), labels
    for labelled in read_labelled(source):
        assert all(is_whole_words(labelled.text, mention) for mention in labelled.mentions), labelled
        for target, words, statement, label, kind, _ in labelled.opinions:
            assert all(is_whole_words(labelled.text, span) for span in (target, words, statement) if span), labelled
            assert statement[0] <= words[0] and words[1] <= statement[1], labelled
            assert kind != "request" or label == "negative", labelled
