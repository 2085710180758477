"""`--html`, in a browser."""

import json
import os
import re
import shutil
from html import unescape

import pytest
import torch
from helpers import both_clients, run
from judging import a_run, bug, judge, refusal

from npu_tools._findings import html_page
from npu_tools._findings.model import Device

pytestmark = pytest.mark.simulator
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NASTY = "</script><img src=x onerror=document.title='owned'>\"'&amp;"
# Uses the page in a frame as a person would, and writes down what it shows.
DRIVER = """<iframe src="page.html" width="360"></iframe><pre></pre><script>onload = () => {
  const page = frames[0].document, form = page.querySelector("form");
  const shown = () => [...page.querySelectorAll("h3 span")].filter((x) => x.offsetHeight).map((x) => x.innerText);
  const type = (text) => { form.elements.words.value = text; form.dispatchEvent(new Event("input")); };
  const seen = { title: page.title, all: shown(), images: page.images.length };
  seen.marked = page.querySelector("mark").innerText;
  seen.fits = page.documentElement.scrollWidth <= page.documentElement.clientWidth;
  seen.areas = [...page.querySelectorAll("path")].map((x) => [x.dataset.kind, x.getBBox().height]);
  type("TEST_FLIP int16"); seen.typed = shown();
  type(""); form.querySelector("[value=refused]").click(); seen.clicked = shown();
  document.querySelector("pre").textContent = JSON.stringify(seen);
}</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_in_a_browser(tmp_path):
    (source := tmp_path / "lib.py").write_text(f"a = 1\nb = -a  # {NASTY}{' long' * 50}\n")
    findings = refusal(origin=f"{source}:2", tests=["test_flip"]), refusal(subject=NASTY, tests=[NASTY]), bug()
    timeline = {"parameters": [100, 100, 100], "activations": [0, 300, 0]}
    page = html_page.render(a_run(*findings, memory=[Device(0, 400, 400, 1000, timeline=timeline)], program=NASTY))
    (tmp_path / "page.html").write_bytes(page)
    (tmp_path / "driver.html").write_text(DRIVER)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    options = [f"--{flag}" for flag in flags.split()]
    dom = run(CHROMIUM, *options, f"--user-data-dir={tmp_path}/profile", (tmp_path / "driver.html").as_uri()).stdout
    race, other, neg = "race: nothing orders them", f"a 910B would refuse {NASTY}", "a 910B would refuse aclnnNeg"
    assert json.loads(unescape(re.search("<pre>(.*?)</pre>", dom)[1])) == {
        "title": "FAIL on a 910B: npu-backend",
        "all": [race, other, neg],
        "images": 0,
        "marked": source.read_text().splitlines()[1],
        "fits": True,
        "areas": [["activations", 1000], ["parameters", 250]],
        "typed": [neg],
        "clicked": [race],
    }
    assert not re.search(rb"(src|href)=[\"']|url\(|@import", page)


def train():
    model = torch.nn.Linear(512, 512).npu()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(30):
        model(torch.ones(512, 512, device="npu")).tanh().sum().backward()
        optimizer.step()


def heights_in(page):
    """For each kind, the least and the most of its area's top, in thousandths."""
    areas = re.findall(r'<path data-kind="(\w+)"[^>]* d="([^"]*)"', page.read_text())
    tops = {kind: [1000 - int(y) for y in re.findall(r"V(\d+)h", path)] for kind, path in areas}
    return {kind: (top[-1], max(top)) for kind, top in tops.items()}


@both_clients
def test_a_dry_run_has_memory_by_kind(client, tmp_path):
    _, report = judge(train, tmp_path, "--dry", "--html", "page.html", client=client)
    heights = heights_in(tmp_path / "page.html")
    assert {"parameters", "gradients", "optimizer_state", "activations"} <= heights.keys()
    share = 1000 * report["memory"][0]["held"]["parameters"] / report["memory"][0]["peak_allocated"]
    assert heights["parameters"][1] == pytest.approx(share, rel=0.3) and "timeline" not in report["memory"][0]


def test_a_real_run_has_what_is_allocated_and_reserved(tmp_path):
    (tmp_path / "page.html").write_bytes(html_page.render(a_run()))
    judge(train, tmp_path, "--html", "page.html")
    heights = heights_in(tmp_path / "page.html")
    assert heights["reserved"][1] == 1000 and 100 < heights["allocated"][1] < 1000
