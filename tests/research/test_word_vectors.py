import gzip

import pytest
import torch
import transformers
from torch.testing import assert_close

from tdbert.research.baselines.method import Setup
from tdbert.research.baselines.word_vectors import from_embedding_table, load_vectors, read_glove, word_collator

GLOVE = "the 0.5 -1\nfood 2 3e-1\n, 0 1\ncafé 4 5\n"
EXPECTED = {"the": [0.5, -1.0], "food": [2.0, 0.3], "café": [4.0, 5.0]}


def write(tmp_path, content):
    (tmp_path / "vectors.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / "vectors.txt"


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        f"4 2\n{GLOVE}",
        f"\ufeff{GLOVE}",
        f"\ufeff4 2\n{GLOVE}".replace("\n", " \r\n"),
        GLOVE.replace(" ", "\t").replace("\n", "\n\n"),
        GLOVE.rstrip(),
        f"Food 9 9\n{GLOVE}food 8 8\n".replace("café", "Café"),
        f"\xa0 7 7\nfood name@example.com 6 6\n{GLOVE}",
    ],
    ids=["plain", "count", "bom", "windows", "tabs", "no last newline", "cased", "words with spaces"],
)
def test_the_forms_of_a_vector_file_give_the_same_vectors(tmp_path, content):
    assert read_glove(write(tmp_path, content), {"the", "food", "café", "absent"}) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no vectors"),
        ("the 1 2\nfood 1\n", "line 2 has 1 numbers, but the first vector has 2"),
        ("the 1 2\nfood 1 nan\n", "line 2: 'nan' is not a number"),
        ("the 0,5 1\n", "line 1: '0,5' is not a number"),
        ("the,0.5,1\n", "line 1: 'the,0.5,1' has no numbers"),
        (gzip.compress(GLOVE.encode()), "not UTF-8 text. Unpack it"),
        (GLOVE.encode("utf-16"), "not UTF-8 text"),
    ],
    ids=["empty", "cut short", "nan", "decimal comma", "csv", "archive", "utf-16"],
)
def test_a_file_that_is_not_vectors_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_glove(write(tmp_path, content), {"the", "food"})


def test_the_numbers_of_words_that_are_not_needed_are_not_read(tmp_path):
    path = write(tmp_path, "word 1 2\n" * 200 + "other not numbers\n" + GLOVE)
    assert read_glove(path, {"food"}) == {"food": [2.0, 0.3]}


def test_a_word_that_the_file_lacks_gets_zeros_unless_it_lacks_them_all(tmp_path):
    setup = Setup("unused", word_vectors=write(tmp_path, GLOVE))
    assert load_vectors(["absent", "the"], setup).tolist() == [[0, 0], [0.5, -1]]
    with pytest.raises(ValueError, match="none of the corpus's words"):
        load_vectors(["absent"], setup)


def test_the_embedding_table_gives_the_mean_of_a_words_pieces_in_its_principal_components(encoder_dir):
    table = transformers.AutoModel.from_pretrained(encoder_dir).get_input_embeddings().weight.detach()
    ids = transformers.AutoTokenizer.from_pretrained(encoder_dir).convert_tokens_to_ids(["food", "q", "##z"])
    left, singular, _ = torch.linalg.svd(table - table.mean(0), full_matrices=False)
    reduced = (left * singular)[:, :4]
    reduced *= 0.4 / reduced.square().mean().sqrt()
    expected = torch.stack([reduced[ids[0]], reduced[ids[1:]].mean(0)])
    found = from_embedding_table(["food", "qz"], str(encoder_dir), size=4)
    assert_close(found @ found.T, expected @ expected.T, atol=1e-3, rtol=1e-3)  # Whatever the axes' order and signs.


def test_texts_are_split_as_gloves_were_and_a_target_keeps_its_own_occurrence():
    record = {"text": "Food isn’t  the chef's food!", "targets": [{"start": 23, "end": 27}]}
    collator, words = word_collator([record], ["bad", "good"])
    batch = collator([record])
    assert [words[token] for token in batch["input_ids"][0]] == ["food", "is", "n't", "the", "chef", "'s", "food", "!"]
    assert batch["target_mask"][0, 0].nonzero().tolist() == [[6]]
