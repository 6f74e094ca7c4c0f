import csv
import json
import re

from playwright.sync_api import expect

from tests.support.pages import click, confirm, fact, rows


def test_runs_are_filtered_paged_and_exported_as_the_link_says(study, page, sign_in, check_accessibility):
    sign_in(page, study, "/runs?kernel=5.15&engine=io_uring+sqpoll")
    expect(page.get_by_text("1 to 50 of 80")).to_be_visible()
    check_accessibility(page)
    click(page, "Next")
    expect(rows(page, "Runs")).to_have_count(30)
    page.go_back()
    expect(rows(page, "Runs")).to_have_count(50)

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    assert [(run["kernel"], run["engine"]) for run in exported] == [("5.15", "io_uring+sqpoll")] * 80

    page.get_by_role("checkbox", name="failed").check()
    expect(page.get_by_text("No run matches these filters")).to_be_visible()


def test_runs_are_invalidated_in_bulk_restored_and_the_revisions_undone(sandbox, page, sign_in, tmp_path):
    lines = [f"bulk,6.1,libaio,randread,4k,8,{1000 + repeat}" for repeat in range(60)]
    (tmp_path / "runs.csv").write_text("\n".join(["host,kernel,engine,rw,block_size,iodepth,iops", *lines]))
    sandbox.json("import", tmp_path / "runs.csv")

    def reasons():
        return [run["invalidated"] for run in sandbox.json("runs", "--host", "bulk") if run["invalidated"]]

    sign_in(page, sandbox, "/runs?host=bulk")
    click(page, "Select all 60")
    click(page, "Invalidate")
    page.get_by_label("Reason").fill("<i>hot</i> room")
    confirm(page, "Invalidate")
    expect(rows(page, "Runs").filter(has_text="<i>hot</i> room")).to_have_count(50)
    assert reasons() == ["<i>hot</i> room"] * 60

    rows(page, "Runs").first.get_by_role("checkbox").check()
    click(page, "Restore")
    confirm(page, "Restore")
    assert len(reasons()) == 59

    for revision in ("Restored 1 run", "Invalidated 60 runs"):
        row = rows(page, "Revisions").filter(has_text=revision)
        row.get_by_role("button", name="Undo").click()
        expect(row).to_contain_text("undone")
    assert reasons() == []


def test_a_run_shows_its_histogram_and_timeline_or_why_it_has_none(
    sandbox, page, sign_in, tmp_path, check_accessibility
):
    case = {"host": "samples", "kernel": "6.1", "rw": "randread", "block_size": 4096, "iodepth": 1}
    samples = {"histogram": [[10_000, 90], [10_010, 5], [2_000_000, 5]], "timeline": [900, 1100, 1000]}
    runs = [
        case | samples | {"engine": "psync", "iops": 1000, "p99_ns": 2_000_000},
        case
        | {
            "engine": "io_uring+iopoll",
            "iops": None,
            "status": "unsupported",
            "reason": "It has no poll queues.",
        },
    ]
    (tmp_path / "runs.json").write_text(json.dumps(runs))
    sandbox.json("import", tmp_path / "runs.json")
    sign_in(page, sandbox, "/runs?host=samples")
    page.get_by_role("link", name="psync").click()
    expect(fact(page, "p99 latency")).to_have_text("2 ms")
    histogram, timeline = (
        page.get_by_role("figure", name=name) for name in ("Latency histogram", "Timeline")
    )
    expect(histogram.locator(".recharts-reference-area")).to_have_count(2)
    click(histogram, "Table")
    page.reload()
    expect(histogram.get_by_role("cell")).to_have_text(["10 µs", "11.2 µs", "95", "2 ms", "2.24 ms", "5"])
    with page.expect_download() as download:
        click(timeline, "CSV")
    seconds = list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["second"], row["iops"]) for row in seconds] == [("1", "900"), ("2", "1100"), ("3", "1000")]
    with page.expect_download() as download:
        click(histogram, "SVG")
    assert "samples · kernel 6.1" in download.value.path().read_text()
    check_accessibility(page)

    page.go_back()
    expect(histogram.get_by_role("cell")).to_have_count(0)
    page.go_back()
    page.get_by_role("link", name=re.compile("iopoll")).click()
    expect(page.get_by_text("Unsupported here").locator("..")).to_contain_text("It has no poll queues.")
    expect(fact(page, "IOPS")).to_have_count(0)
