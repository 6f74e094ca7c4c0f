import json
import random

from iolab.analysis.kernels import kernel_sort_key, match_kernels, parse_kernel
from tests.support.shared import shared


def test_kernels_sort_as_versions():
    ordered = [
        "5.4",
        "5.15.0-91-generic",
        "5.15.0-164-generic",
        "6.9",
        "6.10",
        "7.0-rc3",
        "7.0",
        "mine",
        None,
    ]
    shuffled = random.Random(1).sample(ordered, len(ordered))
    assert sorted(shuffled, key=kernel_sort_key) == ordered


def test_every_known_spelling_is_read_and_ordered():
    entries = json.loads((shared("hosts") / "kernel-order.json").read_text())
    for entry in entries:
        assert parse_kernel(entry["release"])[:4] == (*entry["version"], entry["rc"])
    ordered = sorted(entries, key=lambda entry: kernel_sort_key(entry["release"]))
    levels = [(entry["version"], entry["rc"] or 99) for entry in ordered]
    assert levels == sorted(levels)


def test_a_prefix_matches_whole_numbers_only():
    releases = ["6.1.0-59-amd64", "6.12.3", "6.1.21", "6.10"]
    assert match_kernels("6.1", releases) == ["6.1.0-59-amd64", "6.1.21"]
    assert match_kernels("6.1", [*releases, "6.1"]) == ["6.1"]
    assert match_kernels("5.4", releases) == []
