"""The analysis page under a keyboard and under a finger."""

import io

import matplotlib.image
import pytest
from playwright.sync_api import expect

import tdbert
from tdbert.research.analysis import output
from tdbert.research.analysis.figures import make_figures

VIEW = "#targets_and_other_words"


@pytest.fixture(scope="module")
def analysis(encoder_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output, "save_picture", lambda *_: None)
        result = tdbert.analyze(encoder_dir, output_dir=folder, dataset_name="sample", max_characters=1500)
    return result, folder / "index.html"


def test_a_focused_chart_has_a_ring_and_its_keys_read_the_points_in_view(analysis, open_page):
    page = open_page(analysis[1])
    chart, figure = page.locator(VIEW), page.locator("figure", has=page.locator(VIEW))
    for _ in range(2):
        figure.get_by_text("Zoom in").press("Enter")
    page.keyboard.press("Shift+Tab")
    box = chart.bounding_box()
    edge = page.screenshot(clip={"x": box["x"] - 6, "y": box["y"] + box["height"] - 20, "width": 12, "height": 1})
    assert [0x1D, 0x56, 0x99] in (255 * matplotlib.image.imread(io.BytesIO(edge))[0, :, :3]).round().tolist()

    # Leave only the three rightmost points in view.
    points = analysis[0]["views"]["targets_and_other_words"]["points"]
    by_x = sorted(zip(points["x"], points["sentence"], strict=True))
    ranges = {"xaxis.range": [(by_x[-3][0] + by_x[-4][0]) / 2, 1e6], "yaxis.range": [-1e6, 1e6]}
    chart.evaluate("async (chart, ranges) => { await Plotly.relayout(chart, ranges); }", ranges)
    for _, sentence in (*by_x[-3:], by_x[-3]):
        page.keyboard.press("ArrowRight")
        expect(figure.get_by_role("status")).to_contain_text(sentence)


def test_a_swipe_scrolls_the_page_unless_the_chart_is_zoomed_in(analysis, browser):
    with browser.new_context(viewport={"width": 380, "height": 700}, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        page.goto(analysis[1].as_uri())
        page.wait_for_selector("[aria-busy]", state="detached")
        screen, figure = phone.new_cdp_session(page), page.locator("figure", has=page.locator(VIEW))

        def swipe():
            """Tell whether the page has moved, and whether the chart's points have."""
            page.locator(VIEW).evaluate("chart => chart.scrollIntoView({ block: 'center' })")
            places = "chart => [scrollY, chart.layout.yaxis.range[0]]"
            before = page.locator(VIEW).evaluate(places)
            # The finger rests at the end, so that the page does not glide on.
            for kind, y in (("touchStart", 330), *(("touchMove", y) for y in (360, 390, 420))):
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": y}]})
            page.wait_for_timeout(200)
            screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
            moved = f"([chart, before]) => String(({places})(chart)) !== String(before)"
            page.wait_for_function(moved, arg=[page.locator(VIEW).element_handle(), before])
            return [a != b for a, b in zip(before, page.locator(VIEW).evaluate(places), strict=True)]

        assert swipe() == [True, False]
        figure.get_by_text("Zoom in").tap()
        assert swipe() == [False, True]
        figure.get_by_text("Show all").tap()
        assert swipe() == [True, False]


@pytest.mark.parametrize("ranked", [1, 2])
def test_the_best_head_has_a_star_even_behind_an_offset_head(analysis, ranked):
    heads = [
        {"layer": 1, "head": 2, "kind": "next", "attention": 0.9},
        {"layer": 2, "head": 1, "kind": "other", "attention": 0.3},
    ]
    link = {"targets": 5, "chance": 0.1, "linking_heads": 1, "best": heads[1], "heads": heads[:ranked], "examples": []}
    _, figure, *_ = make_figures(analysis[0] | {"links": {"opinion": link}})
    (star,) = (series for series in figure.series if series.symbol == "star")
    assert dict(figure.x.ticks)[star.x[0]] == "2-1" and "The best head is 2-1" in figure.note
