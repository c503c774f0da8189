import openpyxl

from tdbert.files.writing_excel import new_workbook


def test_a_row_is_as_tall_as_its_longest_wrapped_text(tmp_path):
    texts = ["short", None, "word " * 30, "a\n\nb\nc", "好" * 40, "word " * 2000]
    with new_workbook(tmp_path / "book.xlsx") as book:
        book.add("Texts", ["label", "text"], [["negative", text] for text in texts])
    rows = openpyxl.load_workbook(tmp_path / "book.xlsx").active.row_dimensions
    assert [rows[number].height for number in range(2, 8)] == [None, None, 45, 60, 30, 405]
