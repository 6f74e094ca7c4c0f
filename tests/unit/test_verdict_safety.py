"""Ways in which a regression could pass for safe. All results are synthetic."""

from iolab.analysis.comparison import judge
from iolab.analysis.tolerances import criteria_for
from tests.support.cells import GRID, Lab

THROUGHPUT = criteria_for({"throughput": 0.05}, {})


def roles_of(**cells):
    return {cell.boot: role for role, some in cells.items() for cell in some}


def test_boots_with_the_old_settings_do_not_stand_in_for_a_case_that_is_missing_as_shipped():
    lab = Lab(GRID[:2])
    old, restored = lab.boot("6.1", boots=6), lab.boot("6.2", boots=6)
    shipped = lab.boot("6.2", boots=6, iommu="translated")[::2]

    rows = judge(
        old, shipped + restored, THROUGHPUT, roles=roles_of(shipped=old + shipped, restored=restored)
    )
    assert [(row.safe, row.missing) for row in rows] == [(True, False), (False, True)]
