"""From a confounded finding to its cause, on a played host whose measurements are synthetic."""

from playwright.sync_api import expect

from tests.support.enrolled_agent import enrol
from tests.support.pages import click, confirm, fact, rows
from tests.support.played_agent import submit


def test_investigating_shows_the_plan_asks_for_the_drive_and_settles_the_cause(
    sandbox, page, sign_in, check_accessibility
):
    with sandbox.api() as api:
        agent = enrol(api, "investigated")

        def work():
            agent.work(lambda _: {"iops": 70_000 if agent.environment["iommu"] == "translated" else 100_000})

        boots = [{"kernel": "6.1.0", "iommu": "off"}, {"kernel": "6.12.0", "iommu": "translated"}]
        cases = [{"engine": "io_uring", "rw": "randwrite"}]
        submit(
            api, hosts="investigated", target="nvme", confirm="S4EWNX0", cases=cases, boots=boots, repeats=2
        )
        work()
        [finding] = api.get("/findings", params={"host": "investigated"}).json()
        sign_in(page, sandbox, f"/findings/{finding['id']}")
        expect(fact(page, "Cause")).to_have_text("confounded with iommu")

        click(page, "Investigate")
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("Boot 6.12.0 with iommu=off, and 6.1.0 with iommu=translated.")
        expect(dialog).to_contain_text("Bisect the commits (left out)")
        expect(fact(dialog, "Reboots")).to_have_text("about 7")
        expect(dialog.get_by_role("button", name="Start the investigation")).to_be_disabled()
        check_accessibility(page)
        dialog.get_by_label("Type S4EWNX0 to agree").fill("S4EWNX0")
        confirm(page, "Start the investigation")
        click(page, "Cancel")
        confirm(page, "Cancel the investigation")
        expect(page.get_by_text("admin cancelled it.")).to_be_visible()

        click(page, "Investigate again")
        dialog.get_by_label("Type S4EWNX0 to agree").fill("S4EWNX0")
        confirm(page, "Start the investigation")
        expect(page.get_by_text("Under way.")).to_be_visible()
        work()

        [latest, _] = api.get("/investigations", params={"finding": finding["id"]}).json()
        expect(page.get_by_text("It is not the kernel, so nothing was bisected.")).to_be_visible()
        expect(rows(page, f"Step 2 of investigation {latest['id']}")).to_have_count(4)
        expect(fact(page, "Cause")).to_have_text("environment (iommu)")
        expect(fact(page, "Shares")).to_contain_text("iommu: 100%")
        check_accessibility(page)
