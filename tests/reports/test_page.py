"""The report's page, used in real browsers."""

import base64
import io

import pytest
from pypdf import PdfReader
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select

import s3t_deploy
from tests.browser import browser
from tests.helpers import EXAMPLE, sitting_down

HOSTILE = '=1+1 <img src=x onerror="document.title=1">'


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def driver(request):
    with browser(request.param) as opened:
        yield opened


@pytest.fixture(scope="module")
def reports(exported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    (folder / "mine.toml").write_text(f"extends = 'loihi2'\nname = '{HOSTILE}'\n[chip]\ncores = 8")
    bundle = exported(EXAMPLE, target=folder / "mine.toml")
    made = {
        "active": s3t_deploy.report(bundle, stream=sitting_down(), fps=30),
        "static": s3t_deploy.report(bundle),
        "loihi1": s3t_deploy.report(exported(EXAMPLE, target="loihi1")),
    }
    for name, report in made.items():
        (folder / f"{name}.html").write_text(report.html(), "utf-8")
    (folder / "phone.html").write_text('<iframe src="active.html" style="width:390px;height:800px;border:0"></iframe>')
    return folder, {name: report.figures for name, report in made.items()}


@pytest.fixture
def show(driver, reports):
    def opened(name):
        driver.set_window_size(1280, 900)
        driver.get((reports[0] / f"{name}.html").as_uri())
        return reports[1].get(name)

    return opened


def each(driver, selector, expression="e.textContent"):
    return driver.execute_script(
        f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector
    )


@pytest.mark.parametrize("name", ["active", "static"])
def test_it_opens_with_the_verdict_and_draws_its_parts(driver, show, name):
    cores = show(name)["cores"]
    verdict, fullest = driver.find_element(By.ID, "verdict").text, max(cores, key=lambda core: core["use"])
    for words in (
        "fits the board kapoho-point",
        "on 3 chips",
        "8-bit",
        "paper partition",
        f"core {fullest['core']} of chip",
    ):
        assert words in verdict
    assert each(driver, "h1")[0].endswith(HOSTILE) and not each(driver, "img")
    assert (
        driver.execute_script("return performance.getEntriesByType('resource').filter(e => !/favicon/.test(e.name))")
        == []
    )
    parts = "#partition .op", "#mesh-use .core", "#mesh-busy .core", "#rates span", ".raster path"
    drawn = [sum(each(driver, part, "e.getBoundingClientRect().width > 0")) for part in parts]
    assert drawn == [15, len(cores), *([len(cores), 17, 8] if name == "active" else [0, 0, 0])]
    assert len(set(each(driver, "#mesh-use .core", "getComputedStyle(e).fill"))) > 1
    assert all(each(driver, "a[href^='#']", "!!document.getElementById(e.getAttribute('href').slice(1))"))


def test_the_delay_is_broken_down_and_every_mark_is_defined(driver, show):
    cost = show("active")["cost"]
    low, high = (cost["host_round_trips"] * 0.233 / ms for ms in cost["latency_ms"][::-1])
    text = driver.find_element(By.ID, "time").text
    assert f"are {low:.0%} to {high:.0%} of it" in text and "host_round_trip_us = 233 second-hand" in text
    assert {*each(driver, ".mark"), "paper", "on-chip", "entries", "groups"} <= set(each(driver, ".terms dt"))


def test_cores_sort_by_their_exact_use_and_nothing_is_cut_off(driver, show):
    uses = {f"core-{core['chip']}-{core['core']}": core["use"] for core in show("loihi1")["cores"]}
    assert len({f"{use:.1%}" for use in uses.values()}) > 1
    for descending in (True, False):
        driver.find_elements(By.CSS_SELECTOR, "#cores th button")[2].click()
        assert [*map(uses.get, each(driver, "#cores tbody tr", "e.id"))] == sorted(uses.values(), reverse=descending)
    show("active")
    assert each(driver, "#cores", "e.offsetWidth <= e.parentNode.clientWidth") == [True]


def test_rows_count_the_delay_neurons(driver, show):
    figures = show("loihi1")
    neurons = each(driver, "#cores tbody td:nth-child(4)", "parseInt(e.firstChild.textContent.replaceAll(',', ''))")
    assert sum(neurons) == figures["totals"]["neurons"] > figures["neurons"]


def test_after_back_the_chooser_agrees_with_what_is_shown(driver, show):
    show("active")
    Select(driver.find_element(By.CSS_SELECTOR, "[data-shows=routing]")).select_by_visible_text("block 1")
    assert each(driver, "[data-group=routing]:not([hidden])", "e.dataset.name") == ["block 1"]
    driver.execute_script("addEventListener('unload', () => {})")  # which keeps the page out of the back cache
    show("static")
    driver.back()
    assert each(driver, "[data-group=routing]:not([hidden])", "e.dataset.name") == each(
        driver, "[data-shows=routing]", "e.value"
    )


def test_on_a_phone_it_does_not_scroll_sideways_and_can_be_read(driver, show):
    show("phone")
    driver.switch_to.frame(0)
    assert driver.execute_script("return [innerWidth, document.documentElement.scrollWidth <= innerWidth]") == [
        390,
        True,
    ]
    assert min(each(driver, ".op-name", "e.getBoundingClientRect().height")) >= 10
    driver.find_element(By.CSS_SELECTOR, "#mesh-use .core").click()
    assert each(driver, "#cores tr:target", "e.cells.length > 8") == [True]
    driver.switch_to.default_content()


def test_print_has_every_core_and_the_constants(driver, show):
    cores = show("active")["cores"]
    text = "".join(page.extract_text() for page in PdfReader(io.BytesIO(base64.b64decode(driver.print_page()))).pages)
    text = "".join(text.split())
    assert all(f"{core['synops']:,.0f}" in text for core in cores) and "costs.host_mac_pj" in text
