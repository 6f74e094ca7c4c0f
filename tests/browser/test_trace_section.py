"""Where the time went, on a finding's page. The agent is played by the test, and its traces are synthetic."""

import re

import pytest
from playwright.sync_api import expect

from iolab_agent.wire.trace import Stack
from tests.support.enrolled_agent import enrol
from tests.support.pages import click, confirm, rows
from tests.support.played_agent import BOOTS
from tests.support.tracing import let_trace, synthetic_drop, synthetic_trace

HOST = "traced"
OLD, NEW = BOOTS["kernels"]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def api(sandbox):
    with sandbox.api() as client:
        yield client


@pytest.fixture
def finding(sandbox, tmp_path):
    case = {"host": HOST, "target": "nvme", "rw": "randwrite", "direction": "write", "iommu": "off"}
    sandbox.json("import", synthetic_drop(tmp_path, OLD, NEW, **case))
    return sandbox.json("findings", "--host", HOST)[0]["id"]


def test_a_finding_is_traced_and_its_flame_graph_explored_by_keyboard(
    sandbox, api, finding, page, sign_in, check_accessibility
):
    scripts = []
    page.on("request", lambda request: scripts.append(request.url))
    sign_in(page, sandbox, f"/findings/{finding}")
    section = page.get_by_role("region", name="Where the time went")
    expect(section).to_contain_text(f"Host {HOST} has no agent to trace with")

    def trace_of(lease):
        new = agent.environment["kernel"] == NEW
        trace = synthetic_trace(new, lease["job_id"])
        trace.profile.stacks += [Stack(frames=["[interrupts]", MARKUP], cost=500)] * new
        return trace

    agent = enrol(api, HOST)
    let_trace(agent, trace_of)
    page.reload()
    click(section, "Trace before and after")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("6 diagnostic runs and 3 reboots")
    expect(dialog.get_by_role("button", name="Start tracing")).to_be_disabled()
    dialog.get_by_label("Type S4EWNX0 to agree").fill("S4EWNX0")
    confirm(page, "Start tracing")
    expect(section.get_by_role("progressbar")).to_be_visible()
    agent.work()

    expect(section).to_contain_text(re.compile(r"An I/O spends [56][.\d]* µs more in the block layer"))
    expect(
        section.get_by_role("img", name=re.compile(r"After: submission .*, block layer [89]"))
    ).to_be_visible()
    functions = rows(section, "CPU cost by function")
    expect(functions.nth(0)).to_contain_text(re.compile(r"iommu_map.*\+1\.\d+ µs"))
    expect(functions.nth(1)).to_contain_text(MARKUP)
    expect(functions.last).to_contain_text("unclear")
    assert not any("FlameGraph" in url or "/stacks" in url for url in scripts)

    click(section, "Show the flame graph")
    graph = section.get_by_role("toolbar", name="Flame graph")

    def frame(name):
        return graph.get_by_role("button", name=re.compile(f"^{re.escape(name)}, "))

    expect(frame("iommu_map")).to_have_text("▲▲ iommu_map")
    expect(frame("old_helper")).to_contain_text("▼▼")
    expect(frame(MARKUP)).to_be_visible()
    check_accessibility(page)

    section.get_by_label("Find a function").fill("NVME_q")
    expect(section.get_by_role("status")).to_contain_text(
        re.compile(r"Matches: \d+ ns before, 2\.\d+ µs after")
    )
    for key in ("Tab", *["ArrowDown"] * 4):
        page.keyboard.press(key)
    expect(frame("submit_bio")).to_be_focused()
    page.keyboard.press("ArrowLeft")
    expect(frame("old_helper")).to_be_focused()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(frame("old_helper")).to_have_count(0)
    expect(frame("submit_bio")).to_be_focused()

    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    expect(frame("iommu_map")).to_be_visible()
    expect(frame("old_helper")).to_have_count(0)
    frame("iommu_map").press("Escape")
    expect(frame("old_helper")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
