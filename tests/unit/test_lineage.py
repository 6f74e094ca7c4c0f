import json

import pytest

from iolab.analysis.lineage import Build, Lineage
from tests.support.shared import shared


def parents(*releases):
    lineage = Lineage(Build(release, None) for release in releases)
    return {
        build.release: None if parent is None else lineage.builds[parent].release
        for build, parent in zip(lineage.builds, lineage.parents, strict=True)
    }


@pytest.mark.parametrize(
    ("releases", "release", "parent"),
    [
        (["6.6.0", "6.6.79", "6.6.80", "6.7.0"], "6.6.80", "6.6.79"),
        (["6.6.0", "6.6.79", "6.6.80", "6.7.0"], "6.7.0", "6.6.0"),
        (["6.6.79", "6.6.80", "6.7.0"], "6.7.0", "6.6.79"),
        (["6.9.0-rc1", "6.9.0-rc7", "6.9.0", "6.9.7", "6.10.0-rc1"], "6.10.0-rc1", "6.9.0"),
        (["6.7.0", "6.7.0-09946-g5797b1c18919", "6.8.0-rc1"], "6.8.0-rc1", "6.7.0-09946-g5797b1c18919"),
        (["6.7.0", "6.7.0-09946-g5797b1c18919", "6.7.1"], "6.7.1", "6.7.0"),
        (["5.15.0-91-generic", "5.15.0-164-generic", "6.1.0"], "6.1.0", "5.15.0-91-generic"),
        (["6.1.0", "patched"], "patched", "6.1.0"),
    ],
)
def test_a_kernel_follows_the_nearest_one_on_its_own_line(releases, release, parent):
    assert parents(*reversed(releases))[release] == parent


def test_every_real_spelling_has_an_earlier_parent():
    releases = [entry["release"] for entry in json.loads(shared("hosts/kernel-order.json").read_text())]
    lineage = Lineage(Build(release, None) for release in releases)

    assert all(parent < index for index, parent in enumerate(lineage.parents[1:], 1))
    assert lineage.descends[0].all()
