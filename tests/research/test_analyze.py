"""The command, its files and its page."""

import json

import pytest
from playwright.sync_api import expect
from reading import write_jsonl

import tdbert
from tdbert_cli import main

ATTACK = "<img/src=x onerror=window.hit=1>$\\x$"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_two_models_side_by_side_in_a_browser(encoder_dir, checkpoint, tmp_path, open_page):
    rows = [
        {"text": f"The {target} of {n} was so {word} for us", "target": target, "label": label}
        for n in range(20)
        for target, word, label in ((ATTACK, "good", "positive"), ("bed", "bad", "negative"))
    ]
    options = {"train_file": write_jsonl(tmp_path / "<b>mine.jsonl", rows[10:])}
    options["test_file"] = write_jsonl(tmp_path / "test.jsonl", rows[:10])
    result = tdbert.analyze(encoder_dir, output_dir=tmp_path / "a", compare=checkpoint, **options)
    assert result == json.loads((tmp_path / "a" / "analysis.json").read_text())
    assert all(0 < result[key] <= 1 for key in ("aspect_probe_f1", "single_neuron_f1", "polarity_probe_f1"))
    assert result["probes"]["aspect"]["weights"] != result["compared"]["probes"]["aspect"]["weights"]
    assert sorted(result["figures"]) == sorted(path.name for path in (tmp_path / "a" / "figures").iterdir())
    assert result["figures"][:2] == ["head_kinds.png", "head_kinds_compared.png"]

    page = open_page(tmp_path / "a" / "index.html")
    expect(page.locator(".js-plotly-plot")).to_have_count(len(result["figures"]))
    expect(page.locator("#summary")).to_contain_text(f"{result['compared']['aspect_probe_f1']:.1%}")
    expect(page.locator("#summary")).to_contain_text("No view of opinion words")
    expect(page.locator("#head_kinds .scatterlayer .point")).to_have_count(4)
    expect(page.locator("header")).to_contain_text("<b>mine")
    hover = """(chart, words) => {
        const curveNumber = chart.data.findIndex((trace) => trace.name.startsWith("positive"));
        const pointNumber = chart.data[curveNumber].hovertext.findIndex((text) => text.includes("[&lt;img"));
        Plotly.Fx.hover(chart, [{ curveNumber, pointNumber }]);
    }"""
    page.locator("#targets_by_polarity").evaluate(hover)
    expect(page.locator("#targets_by_polarity .hovertext")).to_contain_text(f"The [{ATTACK}]")
    figure = page.locator("figure", has=page.locator("#targets_by_polarity"))
    width = "chart => chart.layout.xaxis.range[1] - chart.layout.xaxis.range[0]"
    whole = figure.locator(".chart").evaluate(width)
    figure.locator(".chart").press("ArrowRight")
    expect(figure.get_by_role("status")).to_contain_text("for us")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert figure.locator(".chart").evaluate(width) == pytest.approx(whole / 2)
    expect(page.locator("#probes figcaption").first).to_contain_text("for always one class")
    assert (page.locator("img").count(), page.evaluate("window.hit")) == (0, None)
    assert open_page(tmp_path / "a" / "index.html", 360).evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.usefixtures("data_dir")
def test_the_default_corpora_allow_every_analysis(encoder_dir, tmp_path):
    result = tdbert.analyze(encoder_dir, output_dir=tmp_path, max_characters=4000)
    assert (result["left_out"], result["data"]["test"]["domains"]) == ([], ["laptop", "restaurant"])
    assert len(result["figures"]) == 15


def test_the_same_seed_gives_the_same_files_and_overwriting_leaves_no_old_picture(encoder_dir, tmp_path):
    command = f"analyze {encoder_dir} --dataset_name sample --output_dir {tmp_path} --max_characters=1500".split()
    main(command)
    first = contents(tmp_path)
    with pytest.raises(SystemExit, match="--overwrite"):
        main(command)
    (tmp_path / "figures" / "mine.png").write_bytes(b"mine")
    main([*command[:-1], "--overwrite", "--seed=1", "--max_characters=1"])
    assert {"head_kinds.png", "mine.png"} <= contents(tmp_path).keys()
    assert "aspect_probe_layers.png" in first.keys() - contents(tmp_path).keys()
    assert json.loads(contents(tmp_path)["analysis.json"])["aspect_probe_f1"] is None
    main([*command, "--overwrite"])
    assert contents(tmp_path) == first | {"mine.png": b"mine"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--test_file {file}", "a single file goes in --train_file"),
        ("--train_file {file} --test_file {file}", "Every training text is also a test text"),
        ("--train_file {file}", "fewer than two texts"),
        ("--dataset_name sample,resturant", "restaurant"),
        ("--compare {file}", "not a model folder"),
        ("--seed -1", "0 or more"),
    ],
)
def test_bad_input_is_refused_with_its_cause(encoder_dir, tmp_path, flags, message):
    (tmp_path / "a.csv").write_text(
        "text,target,label\ngood soup bad bed,soup,positive\ngood soup bad bed,bed,negative\n"
    )
    with pytest.raises(SystemExit, match=message):
        main(f"analyze {encoder_dir} --output_dir {tmp_path}/out {flags.format(file=tmp_path / 'a.csv')}".split())
    assert not (tmp_path / "out").exists()
