"""Two stray quotes make valid CSV of the rows between them. A text of several lines looks much the same."""

import random
import re

import pytest
from reading import write, write_csv

from tdbert.data.texts import Texts
from tdbert.files.tables import Table


def texts(file):
    return [item.text for item in Texts(Table(file), "review").items()]


@pytest.mark.parametrize(("between", "last"), [(0, 'The TV was 24"'), (1, 'Some luxury"'), (30, 'Some luxury"')])
@pytest.mark.parametrize("form", ["2024-01-05,4,{}", "{};4;Leeds", "7,{}", "a17|{}|yes", "Ann\t{}"])
def test_rows_between_two_stray_quotes_are_all_read(tmp_path, form, between, last):
    reviews = ["Fine.", '"Rude staff.', *["Cold food."] * between, last, "Great bed."]
    header = re.sub(r"[\w-]+", lambda cell: f"column{cell.start()}", form).format("review")
    file = write(tmp_path / "a.csv", "\r\n".join([header, *map(form.format, reviews)]))
    assert texts(file) == reviews


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('review\n"Rude staff.\nCold food.\nA tiny 19"\nGreat bed.\n', "2, 4"),
        ('review\nFine.\n"Rude staff.\n' + "Cold food.\n" * 32 + 'Some luxury"\n', "3, 36"),
        ('stars,review\n1,"Rude staff.\n2,Cold, hard chips.\n3,A tiny 19"\n', "2, 4"),
    ],
)
def test_where_the_rows_cannot_be_told_both_lines_are_named(tmp_path, content, lines):
    with pytest.raises(ValueError, match=f"a.csv, lines {lines}: "):
        texts(write(tmp_path / "a.csv", content))


@pytest.mark.parametrize("columns", [["review"], ["name", "review"], ["review", "id"], ["id", "review", "name"]])
def test_texts_of_several_lines_that_a_program_wrote_stay_whole(tmp_path, columns):
    shuffler = random.Random(0)
    lines = ["Cheap, small, quiet", "good,cheap", "Paid 1,000", "", 'A 24" screen', "Pros:", "10/10", "since 2019"]
    reviews = ["Fine, thanks"] + ["\n".join(["Hello", *shuffler.sample(lines, 3)]) for _ in range(200)]
    rows = [{"id": number, "name": "Ann", "review": review} for number, review in enumerate(reviews)]
    file = write_csv(tmp_path / "a.csv", [columns, *([row[name] for name in columns] for row in rows)])
    assert texts(file) == reviews


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ('review,stars\n"Hello,\nThe room was dirty.",1\n', 1),
        ('name,review\nBo,"Hello,\nThe room was dirty,\nRegards,"\n', 1),
        ('id,review\n2,"2,5 stars for the food\n3,5 for the room"\n', 1),
        ('review\n"Good hotel.\nI give it 10"\n', 1),
        ('product,review\nkettle,"Good, cheap"\nkettle,"Great\ntv,Bad\ntv,Too small at 13"\nfan,Fine\n', 5),
    ],
)
def test_letters_and_marks_are_texts_and_a_quoted_cell_above_hides_no_rows(tmp_path, content, count):
    assert len(texts(write(tmp_path / "a.csv", content))) == count


def test_a_text_that_an_unquoted_comma_cuts_is_a_bad_row_and_a_trailing_comma_is_not(tmp_path):
    content = "review,stars,note\nFine,4,\nGreat food,awful service,2,\nGood,5,,\n"
    assert texts(write(tmp_path / "a.csv", content)) == ["Fine", "Good"]
