import base64
import io
import os
import re
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.image import imread

from armsim.report import charts, pixels, source
from armsim.report.html import render_html
from armsim.report.roofline import roofline


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def decoded(url):
    return imread(io.BytesIO(base64.b64decode(url.partition(",")[2])))[..., :3]


def test_page_holds_the_run_and_fetches_nothing(gemm):
    page = Page(render_html(gemm))
    for part in ("PASS", f"{gemm.cycles:,}", "GFLOP/s", "Roofline", "by B", "FMLA(sum[i][j]", "no misses"):
        assert part in page.text
    assert all(row.text in page.text for row in gemm.loops[0].rows)
    assert all(link.startswith(("#", "data:image/png")) for link in page.links)
    assert not page.tags & {"script", "link"}


def test_a_stopped_run_shows_its_finding_and_no_rate(stopped):
    text = Page(render_html(stopped)).text
    assert "error[budget]" in text
    assert "FLOP" not in text


def test_a_bare_run_leaves_out_what_it_lacks(bare):
    page = Page(render_html(replace(bare, untimed_calls={"expf": 3})))
    assert page.links == ["#caches", "#cycles", "#machine"]
    assert "L1D never missed" in page.text
    assert "expf x3" in page.text


def test_names_and_source_stay_text(hostile):
    html = render_html(hostile)
    page = Page(html)
    assert not page.tags & {"script", "img", "u", "s"}
    for part in (
        "<img src=x>[bold]",
        "<u>[red]&.s",
        r"<script>alert(1)</script> {{ 7 * 7 }} \x1b[2J",
        "<s>$",
    ):
        assert part in page.text
    assert html.replace("\n", "").isprintable()


def test_source_lines_add_up_and_a_missing_file_is_admitted(hostile, monkeypatch):
    (file,) = source.annotated_sources(hostile)
    assert sum(line.cycles for line in file.lines) == hostile.cycles
    assert next(line for line in file.lines if "ldr" in line.text).instructions == 64
    monkeypatch.setattr(source.Path, "is_file", lambda path: False)
    assert "could not be read" in render_html(hostile)


def test_pixels_follow_the_colour_map_on_a_square_root_scale():
    image = decoded(pixels.image_url(np.array([[0.0, 1.0], [4.0, 0.0]]), 4))
    assert image == pytest.approx(colormaps["viridis"](np.array([[0, 128], [255, 0]]))[..., :3], abs=0.005)


def test_roofline_places_the_run_under_its_roofs(gemm):
    chart = roofline(gemm)
    assert chart.roofs[0].intensity == gemm.workload_result.operations / gemm.memory.to_dict()["read_bytes"]
    assert 0 < chart.peak < chart.achieved < 1
    assert all(0 < place < 1 for roof in chart.roofs for place in (roof.start, roof.ridge, roof.point))


def test_a_large_problem_makes_a_small_page(run_gemm):
    run = run_gemm(1024, 1024, 2)
    assert decoded(charts.heatmap_views(run)[0].panels[2].picture.url).shape == (256, 256, 3)
    assert len(render_html(run).encode()) < 1e6
    noise = pixels.shrunk(np.random.default_rng(0).random((512, 512)))
    assert len(pixels.image_url(noise, 1)) * 3 * 3 * 4 < 4e6  # matrices, levels, classes


@pytest.mark.outside
def test_chromium_shows_the_chosen_heatmap_and_no_other(gemm, tmp_path):
    probe = """<pre id="probe"></pre><script>
    const shown = () => [...document.querySelectorAll(".view")].filter(v => v.offsetHeight).map(v => v.id);
    const seen = shown();
    for (const id of ["level-L2", "class-conflict"]) {
        document.querySelector(`label[for=${id}]`).click();
        seen.push(...shown());
    }
    const images = [...document.querySelectorAll("image")].map(
        element => Object.assign(new Image(), {src: element.href.baseVal}));
    const fits = document.body.scrollWidth <= innerWidth;
    onload = () => probe.textContent = [...seen, images.every(image => image.naturalWidth), fits].join(" ");
    </script></body>"""
    # The page forbids scripts, so this copy must allow the probe.
    html = render_html(gemm).replace("default-src 'none';", "default-src 'none'; script-src 'unsafe-inline';")
    page = tmp_path / "report.html"
    page.write_text(html.replace("</body>", probe))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync" + (" --no-sandbox" if os.geteuid() == 0 else "")
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        page.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert re.search('id="probe">(.*?)<', dom)[1] == "view-L1D-all view-L2-all view-L2-conflict true true"
