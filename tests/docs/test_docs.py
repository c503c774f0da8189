"""The manual's links, and the Python examples that need only a checkpoint. Other tests run the tutorial."""

import re
from pathlib import Path

import pytest
from fake_hub import code_blocks

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"


def test_the_examples_that_need_only_a_ready_model_run(opinion_model, monkeypatch):
    monkeypatch.setattr("tdbert.runtime.loading.ready_checkpoint", lambda _: opinion_model)
    names = {}
    for page in ("pipeline.md", "opinions.md"):
        for block in code_blocks((ROOT / "docs" / page).read_text(encoding="utf-8"), "python"):
            exec(block, names)
    (prediction,) = names["classify"]({"text": "great food", "targets": ["food"]})
    assert (prediction["start"], prediction["end"]) == (6, 10)


def test_the_models_example_gives_logits_for_its_target(encoder_dir):
    (block,) = code_blocks((ROOT / "docs/models.md").read_text(encoding="utf-8"), "python")
    names = {}
    exec(block.replace('"sentence-transformers/all-MiniLM-L6-v2"', repr(str(encoder_dir))), names)
    assert names["output"].logits.shape == (1, 1, 3)
