"""Contact details are in nothing that is made to be sent."""

import zipfile

import pytest
from predicted import opinions, read_csv, write_reviews
from reading import write_csv

import tdbert
from tdbert.reporting.contacts import mask_contacts

pytestmark = pytest.mark.usefixtures("topic_encoder")
EMAILS = ["ann.lee+hotel@mail.example.co.uk", "ANN@EXAMPLE.COM", "zoë@example.com", "ann [at] example [dot] com"]
EMAILS += ["mary.o'brien@example.com", "jo.smith @example.com", "jo at example dot com", "иван@пример.рф"]
NUMBERS = [
    *("202-555-0143", "(202) 555-0143", "202.555.0143", "2025550143", "+1 202 555 0143", "1.202.555.0143", "555-0143"),
    *("020 7946 0900", "07700900123", "+44 (0)7700 900123", "01 99 00 12 34", "01.99.00.12.34", "030/2312 5000"),
    *("(11) 95555-0143", "２０２-５５５-０１４３", "202\u00a0555\u00a00143", "202 – 555 – 0143"),
    *("０９０－１２３４－５６７８", "415—555—0132", "4111, 1111, 1111, 1111", "4111 1111\n1111 1111"),
    *("4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111", "3782 822463 10005"),
]


@pytest.mark.parametrize("form", ["{}", "Use {}, please.", "(me: {})", "请联系{}谢谢", "On 2024-03-31 {} 10:30"])
def test_contact_details_are_masked_however_they_are_typed(form):
    for contacts, mask in ((EMAILS, "[e-mail]"), (NUMBERS, "[number]")):
        assert [mask_contacts(form.format(each)) for each in contacts] == [form.format(mask)] * len(contacts)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "on 2024-03-31 10:30",
            "31/03/2024 - 02/04/2024",
            "in 2019-2020",
            "2018 2019 2020",
            "$1,250,000",
            "£1 000 000",
        ),
        *(
            "1000-2000 words",
            "version 10.0.19045.3803",
            "error 80070057",
            "flight 1234 at 10.45",
            "@airline thanks",
            "5/5",
            "12/03/24 - 15/03/24",
        ),
    ],
)
def test_other_numbers_stay(text):
    assert mask_contacts(text) == text


def contents(path):
    if path.suffix != ".xlsx":
        return path.read_text(encoding="utf-8")
    with zipfile.ZipFile(path) as book:
        return "".join(book.read(name).decode() for name in book.namelist())


@pytest.mark.parametrize("keep_contacts", [False, True])
def test_no_file_of_a_report_has_them_unless_they_are_asked_for(tmp_path, capsys, keep_contacts):
    texts = ["[|-no refund, ring 202&#45;555-0143] and [seat|-hard]", "[leak@example.com|-never answers]"] * 10
    texts += ["ann@[leak|-.example.com is dead]", "[card|-4111 1111] 1111 1111 was charged"]
    rows = [opinions(text, agent=f"leak{n % 2}@example.com", day="2024-01-01") for n, text in enumerate(texts)]
    rows[0]["day"] = "call 202-555-0143, or else you can write to me at leak@example.com"
    (folder := tmp_path / "out").mkdir()
    options = {"group_by": "agent", "date_column": "day", "keep_contacts": keep_contacts}
    table = tdbert.report(write_reviews(tmp_path, rows), output=folder / "r.html", **options)

    written = [*map(contents, folder.iterdir()), "".join(capsys.readouterr()), table.to_csv()]
    secrets = ("555-0143", "leak@", "leak0", "leak.example", "4111 1111")
    assert [any(secret in text for text in written) for secret in secrets[:3]] == [keep_contacts] * 3
    assert keep_contacts or not any(secret in text for text in written for secret in secrets)
    said = read_csv(folder / "r.opinions.csv")
    assert (said[1]["target"], said[1]["opinion"], len({row["group"] for row in said})) == ("seat", "hard", 2)


def test_the_predictions_keep_the_users_columns_and_a_refusal_shows_no_contact(opinion_model, tmp_path):
    file = write_csv(tmp_path / "in.csv", [["text", "email"], ["too tiny. ann@example.com", "bob@example.com"]])
    with pytest.raises(ValueError, match=r"the rating is '\[e-mail\]'"):
        tdbert.report(file, output=tmp_path / "r.html", model=opinion_model, rating_column="email")
    tdbert.report(file, output=tmp_path / "r.html", model=opinion_model)
    assert '"too tiny. ann@example.com", "email": "bob@example.com"' in contents(tmp_path / "r.predictions.jsonl")
