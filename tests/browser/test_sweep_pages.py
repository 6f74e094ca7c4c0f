"""Scheduling and following sweeps that the real agent and engine run."""

import re

from playwright.sync_api import expect

from tests.support.pages import click, fact, rows


def sweep_id(page):
    page.wait_for_url(re.compile(r"/sweeps/\d+$"))
    return int(page.url.rpartition("/")[2])


def test_a_sweep_from_the_form_is_measured_and_leads_down_to_a_run(lab, page, sign_in, check_accessibility):
    sign_in(page, lab, "/sweeps")
    page.get_by_role("link", name="New sweep").click()
    page.get_by_role("checkbox", name="io_uring+sqpoll", exact=True).uncheck()
    page.get_by_label("Queue depths").fill("1, 8")
    page.get_by_label("Repeats", exact=True).fill("2")
    page.get_by_label("Run time").fill("200ms")
    page.get_by_label("Title").fill("<b>two engines</b>")
    expect(page).to_have_url(re.compile("title="))
    page.reload()
    expect(fact(page, "Cases")).to_have_text("4")
    expect(fact(page, "Jobs")).to_have_text("8")
    check_accessibility(page)
    click(page, "Start the sweep")

    sweep = sweep_id(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>two engines</b>")
    expect(page.get_by_role("progressbar")).to_have_attribute("aria-valuetext", "8 of 8 jobs")
    expect(rows(page, "Jobs").filter(has_text="libaio randread 4 KiB depth 8")).to_have_count(2)
    expect(page.get_by_role("figure").first).to_contain_text("libaio")
    check_accessibility(page)

    page.get_by_role("link", name="Its runs").click()
    expect(rows(page, "Runs")).to_have_count(8)
    # The fastest, since a disk that stalls for 200 ms leaves a run with next to no I/O, or none.
    run = max(lab.json("runs", "--sweep", sweep), key=lambda run: run["iops"] or 0)
    rows(page, "Runs").locator(f'a[href$="{run["id"]}"]').click()
    expect(fact(page, "IOPS")).to_have_text(f"{run['iops']:,.0f}")
    expect(fact(page, "Kernel")).to_have_text(run["kernel"])
    expect(rows(page, "Checks")).to_have_count(len(run["checks"]))
    expect(page.get_by_text(f"ioengine={run['engine']}")).to_be_visible()
    check_accessibility(page)

    page.get_by_role("link", name=f"Sweep {sweep}, job").click()
    expect(page.get_by_role("dialog")).to_contain_text(run["engine"])


def test_what_cannot_run_is_refused_before_it_is_submitted(lab, page, sign_in, problems):
    problems.expect("422")
    sign_in(page, lab, "/sweeps/new")
    plan = page.get_by_role("region", name="Plan")
    page.get_by_label("Queue depths").fill("0")
    expect(plan.get_by_role("alert")).to_contain_text("depth")
    expect(plan.get_by_role("button", name="Start the sweep")).to_be_disabled()

    page.get_by_label("Preset").select_option("engine-ladder")
    planned = lab.json("sweep", "--preset", "engine-ladder", "--host", "local", "--dry-run")
    click(page, "Full scale")
    expect(fact(page, "Jobs")).to_have_text(f"{planned['jobs']:,}")


def test_a_running_sweep_is_paused_cancelled_and_run_again(lab, page, sign_in):
    sign_in(page, lab, "/sweeps/new?engine=psync&iodepth=1&runtime=60s&repeats=3")
    click(page, "Start the sweep")
    first = sweep_id(page)
    expect(page.get_by_text("Now on local: psync randread 4 KiB depth 1")).to_be_visible()
    expect(page.get_by_text(re.compile(r"0 of 3 jobs · about \d min.* left"))).to_be_visible()
    click(page, "Pause")
    expect(page.get_by_text("paused", exact=True)).to_be_visible()
    click(page, "Resume")

    def cancel():
        click(page, "Cancel")
        click(page, "Cancel the sweep")
        expect(rows(page, "Jobs").filter(has_text="cancelled")).to_have_count(3)

    cancel()
    click(page, "Run again")
    click(page, "Start the sweep")
    page.wait_for_url(f"**/sweeps/{first + 1}")
    expect(page.get_by_text(f"Sweep {first + 1} on local")).to_be_visible()
    cancel()
