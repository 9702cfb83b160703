import pytest
from browser import CHROMIUM, Browser
from support import gpuwhy, pick, plain_build_only, simulated, table, tables, write
from test_modules import eager

from generator.run import Interval, Op, Run
from generator.workload import Workload, simulate_job

pytestmark = [plain_build_only, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def open_page(*arguments):
        gpuwhy(*arguments, "-o", tmp_path / "page.html")
        browser.open(tmp_path / "page.html")
        return browser

    yield open_page
    assert browser.heard("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded") == []
    requests = [event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "page.html").as_uri()]


def each(page, selector, member="textContent"):
    return page.evaluate(f"[...document.querySelectorAll(`{selector}`)].map((node) => node.{member})")


def act(page, selector, action="click()"):
    page.evaluate(f"document.querySelector(`{selector}`).{action}")


def test_the_figures_are_those_of_the_json(show, example):
    page, got = show(example), tables("all", example)
    assert each(page, ".verdict") == pick(got["summary"], "verdict")
    assert each(page, ".cards code") == pick(got["findings"], "id")
    assert each(page, "[data-table=kernels] td[data-column=total_ns]", "title") == list(
        map(str, pick(got["kernels"], "total_ns"))
    )
    shown = each(page, "[data-table=kernels] td[data-column=total_ns]")
    assert all(text in gpuwhy("kernels", example).stdout for text in shown)
    assert [float(width[:-1]) for width in each(page, ".budget span", "style.width")] == pytest.approx(
        [100 * share for share in pick(got["budget"], "share")], abs=0.01
    )


def test_sorting_and_search(show, example):
    page, names = show(example), "[data-table=kernels] td[data-column=short_name]"
    act(page, "[data-table=kernels] button[data-column=median_ns]")
    assert each(page, names) == pick(table("kernels", example, "--sort", "median_ns"), "short_name")
    act(page, "[data-table=kernels] input", "focus()")
    page.send("Input.insertText", text="FLASH")
    assert each(page, names) == ["flash_fwd_kernel"]


def test_zoom_by_keyboard_and_a_findings_link(show, example):
    page = show(example)

    def view():
        return each(page, "output", "value") + each(page, ".timeline", "toDataURL()")

    whole = view()
    act(page, ".timeline", "focus()")
    page.press("+")
    assert view()[0] != whole[0] and view()[1] != whole[1]
    page.press("0")
    assert view() == whole
    act(page, ".cards .link")
    finding = table("findings", example)[0]
    assert view()[0].startswith(f"{2 * (finding['end_ns'] - finding['start_ns']) / 1e3:.0f} µs")


def test_a_finding_shows_its_prediction_and_what_that_assumes(show, example):
    finding = table("findings", example)[0]
    page = show(example)
    assert each(page, ".cards .Then", "textContent")[0] == finding["prediction"]
    assert each(page, ".cards .Assumes", "textContent")[0] == finding["assumes"]


def test_light_and_dark(show, example):
    page = show(example)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    act(page, ".top button")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_a_name_is_never_markup(show, tmp_path):
    name = '</script><img src=x onerror="document.title=1"><!--<script>'
    page = show(write(tmp_path, Run(ops=[Op(name, 1, 900), Op("__proto__", 950, 990)], ranges=[Interval(name, 0, 9)])))
    assert each(page, "[data-table=kernels] td[data-column=short_name]", "title")[0] == name and each(page, "img") == []


def test_a_large_trace_says_what_was_left_out(show, tmp_path):
    page = show(simulated(tmp_path, "slow-step", "data-loader", format="nsight", steps=250))
    assert "Detail: a typical step" in each(page, ".toolbar button")
    assert any("outside the marked windows" in note for note in each(page, ".note"))


def test_a_diff_has_a_waterfall(show, tmp_path):
    page = show("diff", simulated(tmp_path, name="a"), simulated(tmp_path, "data-loader", name="b"))
    assert each(page, "svg text[text-anchor=end]")[:2] == ["before", "idle: host"]


def test_ranks_have_a_heat_map(show, tmp_path):
    for run in simulate_job(5, 1, Workload(steps=3, slowdown=1.3), Workload(steps=3)):
        write(tmp_path / "job", run, name=f"{run.rank}.json")
    page = show("ranks", tmp_path / "job")
    assert each(page, ".heat canvas", "height") == [5] and each(page, ".heat canvas", "width") == [3]
    assert len(each(page, ".timeline")) == 1 and each(page, ".source")[-1].startswith("1.json")


def test_the_roofline_and_the_icicle(show, tmp_path):
    trace = write(tmp_path, eager())
    page, got = show(trace, "--gpu", "H100"), tables("roofline,modules", trace, "--gpu", "H100")
    assert len(each(page, ".roofline circle")) == len(got["roofline"]) == 2
    assert each(page, ".icicle span", "style.left") == ["0%", "0%", "0%", "62.5%", "87.5%"]
    assert [title.split(":")[0] for title in each(page, ".icicle span", "title")] == pick(got["modules"], "path")
