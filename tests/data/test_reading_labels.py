"""What the labels in a run's files are taken to mean."""

import pytest
from reading import refusal, words, write, write_csv

from tdbert.data.loading import load_data
from tdbert.data.read_options import ReadOptions

STANDARD = ["negative", "neutral", "positive"]


@pytest.fixture
def load(tmp_path):
    """Load a file for each split, given as its labels with commas between."""

    def load(*, labels=None, conflict=False, model_labels=None, **splits):
        files = {}
        for split, column in splits.items():
            rows = [[f"{split} fan {number}", "fan", label] for number, label in enumerate(column.split(","))]
            files[split] = write_csv(tmp_path / f"{split}.csv", [["text", "target", "label"], *rows])
        return load_data(files=files, conflict=conflict, options=ReadOptions(labels=labels), model_labels=model_labels)

    return load


def read(data, split="train"):
    return [label for _, label in words(data.splits[split])]


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("Positive, NEGATIVE ,neutral", None),
        ("POS,neg,Neu", None),
        ("1,-1,0", None),
        ("+1,\u22121,0.0", None),
        ("1E+00,-1.00,０", None),
        ("1,-1,0", "negative,neutral,positive"),
        ("2,0,1", "negative,neutral,positive"),
        ("0,1,2", ["Positive", "Negative", "Neutral"]),
        ("2,0,1", "0=negative, 1=neutral, 2=positive"),
        ("5,1,3", {1: "negative", 2: "negative", 3: "neutral", 4: "positive", 5: "positive"}),
    ],
)
def test_the_standard_labels_have_the_standard_ids_however_they_are_written(load, column, labels):
    data = load(train=column, labels=labels)
    assert (read(data), data.labels) == (["positive", "negative", "neutral"], STANDARD)


@pytest.mark.parametrize("column", ["0,1,2", "0,1", "1,2", "0,1,2,0,1,2,22", "0,1,2,positive", "1,0,1,(1),(1)"])
def test_numbers_from_zero_are_ambiguous_and_the_message_says_how_to_name_them(load, column):
    with pytest.raises(ValueError, match="`labels='0=negative,1=neutral,2=positive'`"):
        load(train=column)


def test_a_scale_whose_upper_end_is_rare_is_offered_as_it_is(load):
    column = "0,1,2," * 5 + "3,4"
    with pytest.raises(ValueError, match="`labels='0,1,2,3,4'` to keep the numbers"):
        load(train=column)
    assert load(train=column, labels="0,1,2,3,4").labels == ["0", "1", "2", "3", "4"]


def test_a_test_file_with_only_0_and_1_is_read_as_the_training_file_is(load):
    assert read(load(train="-1,0,1", test="0,1"), "test") == ["neutral", "positive"]


@pytest.mark.parametrize("train", ["-1,0,1", "negative,neutral,positive"])
def test_a_test_file_of_0_1_2_does_not_borrow_another_files_meaning(load, train):
    with pytest.raises(ValueError, match="The labels of the test data are 0, 1, 2"):
        load(train=train, test="0,1,2,2,2")


def test_a_plain_list_is_not_matched_to_numbers_that_start_at_one(load):
    with pytest.raises(ValueError, match="`labels='1=bad,2=fine,3=good'`"):
        load(train="1,2,3", labels="bad,fine,good")


def test_a_misspelt_label_gives_the_file_the_line_and_the_allowed_labels(tmp_path):
    path = write(tmp_path / "a.csv", "text,target,label\na,a,positive\nb,b,negative\nc,c,postive\n")
    expected = (
        f"{path}, line 4: the label 'postive' is not one of negative, neutral, positive. Did you mean 'positive'?"
    )
    assert expected in refusal(path)


@pytest.mark.parametrize(
    ("column", "stray"),
    [
        ("positive,postive,postive,negative", "postive"),
        ("positive,negative,great", "great"),
        ("positive,negative,neutral,0", "0"),
        ("-1,0,1,2", "2"),
        ("1,3,5,5,n/a", "n/a"),
        ("negative,positive,mixed,mixed,mixed,postive", "postive"),
    ],
)
def test_a_stray_label_does_not_become_a_class(load, column, stray):
    with pytest.raises(ValueError, match=f"the label '{stray}' is not one of"):
        load(train=column)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("5,3,1,2,4.0", ["1", "2", "3", "4", "5"]),
        ("4,3,2,1,0", ["0", "1", "2", "3", "4"]),
        ("2,-2,-1,0,1,2", ["-2", "-1", "0", "1", "2"]),
        ("10 stars,2 stars,1 star", ["1 star", "2 stars", "10 stars"]),
        ("Good,good,Good,Bad,NA,None", ["Bad", "Good", "NA", "None"]),
        (
            "very positive,negative,very negative,positive,very positive",
            ["very negative", "negative", "positive", "very positive"],
        ),
    ],
)
def test_a_users_own_labels_are_kept_in_a_sensible_order(load, column, expected):
    assert load(train=column).labels == expected


def test_declared_labels_keep_their_order_and_spelling(load):
    data = load(train="good,BAD", labels="Bad,Fine,Good")
    assert (data.labels, read(data)) == (["Bad", "Fine", "Good"], ["Good", "Bad"])


def test_numbers_can_be_declared_as_their_own_names(load):
    assert read(load(train="2,0", labels="0,1,2")) == ["2", "0"]


@pytest.mark.parametrize("labels", ["good", "good,Good", "0=,1=good"])
def test_a_malformed_labels_option_is_refused(load, labels):
    with pytest.raises(ValueError, match="must list two labels or more, each once"):
        load(train="good,bad", labels=labels)


@pytest.mark.parametrize(("train", "test"), [("good,bad", "good,fine"), ("positive,negative", "positive,neutral")])
def test_a_test_label_that_training_lacks_is_an_error(load, train, test):
    with pytest.raises(ValueError, match=r"test\.csv, line 3: .*training"):
        load(train=train, test=test)


def test_one_label_or_hundreds_are_no_label_set(load):
    with pytest.raises(ValueError, match="two labels or more"):
        load(train="aspect,aspect")
    with pytest.raises(ValueError, match=r"101 different labels.*`label_column`"):
        load(train=",".join(f"r{number}" for number in range(101)))


def test_conflict_is_a_class_only_when_asked_for(load):
    three, four = (load(train="positive,Conflict", conflict=conflict) for conflict in (False, True))
    assert (three.labels, read(three)) == (STANDARD, ["positive"])
    assert (four.labels, read(four)) == ([*STANDARD, "conflict"], ["positive", "conflict"])


@pytest.mark.parametrize(
    ("column", "labels", "model_labels", "expected"),
    [
        ("1,2", None, ["1", "2", "3"], ["1", "2"]),
        ("good,conflict", None, ["Bad", "Good"], ["Good"]),
        ("-1,conflict", None, STANDARD, ["negative"]),
        ("-1,conflict", None, [*STANDARD, "conflict"], ["negative", "conflict"]),
        ("0,1", "negative,neutral,positive", STANDARD, ["negative", "neutral"]),
        ("0,1", "0=good,1=bad", ["Bad", "Good"], ["Good", "Bad"]),
    ],
)
def test_a_file_is_read_in_the_label_set_of_the_model_to_be_scored(load, column, labels, model_labels, expected):
    data = load(test=column, labels=labels, model_labels=model_labels)
    assert (data.labels, read(data, "test")) == (model_labels, expected)


@pytest.mark.parametrize(
    ("column", "labels", "message"),
    [("good,bad", None, "the model's labels"), ("0,1", None, "Name them"), ("0,1", "bad,good", "but the model has")],
)
def test_labels_that_the_model_lacks_are_refused(load, column, labels, message):
    with pytest.raises(ValueError, match=message):
        load(test=column, labels=labels, model_labels=STANDARD)
