"""Reading perf's output, on synthetic events whose true stages are known."""

import random
from statistics import fmean

import pytest

from iolab_agent.tracing.abilities import why_no_stages
from iolab_agent.tracing.edges import edges_of
from iolab_agent.tracing.events import BLOCK_EVENTS, COMPLETED, ISSUED, QUEUED, SPLIT, extent_of, read_events
from iolab_agent.tracing.perf import CannotTrace
from iolab_agent.tracing.stacks import profile_of
from iolab_agent.tracing.stages import Follower
from iolab_agent.wire.trace import MAX_STACKS, STAGES
from tests.support.engine import block

ENGINE = 700
SUBMIT, TAKE = "syscalls:sys_enter_io_submit", "syscalls:sys_exit_io_getevents"
SECTORS = 64
CASE = block("libaio", depth=16, block_size=SECTORS * 512)


def line(ns, name, text, task="iolab-engine", pid=ENGINE):
    return f"{task:>16} {pid}/{pid} {ns // 10**9}.{ns % 10**9:09}: {name}: {text}\n"


def simulate(seed, requests=400, *, dropped=(), unqueued=()):
    """Overlapping requests that finish out of order. Some are split or deputised, and others read too."""
    dice, lines, truth = random.Random(seed), [], []

    def add(ns, *event, **who):
        lines.append((ns, line(ns, *event, **who)))

    for number in range(requests):
        spans = [dice.randrange(100, limit) for limit in (5_000, 9_000, 80_000, 30_000)]
        handed = 10**9 + 10_000 * number
        queued, issued, completed, taken = (handed + sum(spans[: end + 1]) for end in range(4))
        truth.append(spans)
        add(handed, SUBMIT, "ctx_id: 0x7f00, nr: 0x00000001, iocbpp: 0x55")
        add(taken, TAKE, "0x1")
        add(taken + 1, TAKE, "0xfffffffffffffffc")  # Interrupted.
        add(handed + 1, SUBMIT, "ctx_id: 0x7f00, nr: 0x00000009, iocbpp: 0x55", pid=ENGINE + 1)
        for offset, name in enumerate((QUEUED, ISSUED, COMPLETED)):
            add(handed + 2 + offset, name, f"259,0 R 7 + {SECTORS} [dd]", task="a b/c", pid=9)
        if number in unqueued:
            continue
        sector, half = 1000 + number * SECTORS, SECTORS // 2
        deputy = {"task": "kworker/0:1", "pid": 5} if dice.random() < 0.2 else {}
        add(queued, QUEUED, f"259,0 R {sector} + {SECTORS} [x]", **deputy)
        pieces = [(sector, SECTORS)]
        if dice.random() < 0.3:
            add(queued + 1, SPLIT, f"259,0 R {sector} / {sector + half} [x]")
            pieces = [(sector + half, half), (sector, half)]
        for order, (start, length) in enumerate(pieces):
            add(issued + order, ISSUED, f"259,0 R {length * 512} () {start} + {length} be,0,4 [x]")
            if number not in dropped:
                add(
                    completed - 40 * order,
                    COMPLETED,
                    f"259,0 R () {start} + {length} [0]",
                    task="swapper",
                    pid=0,
                )
    means = {stage: fmean(spans) for stage, spans in zip(STAGES, zip(*truth, strict=True), strict=True)}
    return [text for _, text in sorted(lines)], means


def stages_of(lines, operations, case=CASE, tracepoints=(SUBMIT, TAKE)):
    follower = Follower(edges_of(case, tracepoints), ENGINE, case.block_size)
    follower.follow(read_events(lines))
    return follower.stages(operations)


@pytest.mark.parametrize("seed", range(20))
def test_each_stage_has_its_true_mean_whatever_the_order(seed):
    lines, truth = simulate(seed)
    assert stages_of(lines, 400) == (pytest.approx(truth), None)


def test_a_few_dropped_completions_shift_no_other_request():
    lines, truth = simulate(1, dropped={3, 4, 50})
    assert stages_of(lines, 400) == (pytest.approx(truth, rel=0.02), None)


def test_one_request_that_never_reaches_the_drive_withholds_the_edges():
    lines, truth = simulate(1, unqueued={3})
    means, missing = stages_of(lines, 400)
    assert means == pytest.approx({stage: truth[stage] for stage in ("block_layer", "device")}, rel=0.02)
    assert "400 were seen to be handed in and 399 to reach the drive" in missing


def test_too_little_to_follow_or_lost_events_give_no_figure():
    with pytest.raises(CannotTrace, match="Only 300 of 400"):
        stages_of(simulate(1, dropped=range(100))[0], 400)
    with pytest.raises(CannotTrace, match="lost events"):
        stages_of([*simulate(1)[0], "  perf 1/1 2.000000000: PERF_RECORD_LOST lost 12\n"], 400)


def test_linux_5_4_gives_the_middle_of_sqpoll_and_says_why_no_more():
    thread = {"task": "io_uring-sq", "pid": 41}
    lines = [
        line(1000, QUEUED, "259,0 R 8 + 8 [io_uring-sq]", **thread),
        line(1100, QUEUED, "259,0 R 16 + 8 [io_uring-sq]", **thread),
        line(1500, ISSUED, "259,0 R 8192 () 8 + 16 [io_uring-sq]", **thread),
        line(9500, COMPLETED, "259,0 R () 8 + 16 [0]", **thread),
    ]
    means, missing = stages_of(lines, 2, block("io_uring+sqpoll"), BLOCK_EVENTS)
    assert means == {"block_layer": 450, "device": 8000}
    assert "came with Linux 5.5" in missing


def test_absent_tracepoints_are_named_with_their_option():
    assert "CONFIG_FTRACE_SYSCALLS" in edges_of(CASE, BLOCK_EVENTS).missing
    assert "block:block_split: build it with CONFIG_BLK_DEV_IO_TRACE" in why_no_stages(frozenset([QUEUED]))
    assert why_no_stages(frozenset(BLOCK_EVENTS)) is None


def test_a_perf_that_is_too_old_for_a_format_is_still_read():
    bare, odd = read_events(
        [
            line(1, ISSUED, f"[FAILED TO PARSE] dev={259 << 20 | 3} sector=0x40 nr_sector=8 rwbs=WS cmd="),
            line(2, ISSUED, "something new"),
        ]
    )
    assert extent_of(bare) == ("259,3", "WS", 64, 8)
    with pytest.raises(CannotTrace, match="something new"):
        extent_of(odd)


def sample(pid, period, *innermost_first):
    frames = [f"\t{'ffffffff81000000' if name != 'main' else '5600'} {name}\n" for name in innermost_first]
    return [f"{pid:>6} {period} cycles:P: \n", *frames, "\n"]


def test_samples_go_to_who_did_the_work_and_other_programs_are_left_out():
    interrupt = ("nvme_irq", "common_interrupt", "asm_common_interrupt")
    lines = [
        *sample(ENGINE, 100, "io_read.constprop.0", "do_syscall_64", "main"),
        *sample(ENGINE, 20, "io_read.isra.3", "do_syscall_64", "main"),
        *sample(ENGINE, 30, "main"),
        *sample(0, 50, *interrupt, "do_idle"),
        *sample(9, 10, *interrupt, "secret_function", "main"),
        *sample(5, 40, "worker_thread", "kthread", "ret_from_fork"),
        *sample(0, 999, "do_idle"),
        *sample(9, 999, "secret_function", "main"),
    ]
    profile = profile_of(lines, [ENGINE], operations=10)
    assert (profile.unit, profile.samples) == ("cycles", 6)
    assert {";".join(stack.frames): stack.cost for stack in profile.stacks} == {
        "[engine];do_syscall_64;io_read": 12,
        "[engine];[user space]": 3,
        "[interrupts];asm_common_interrupt;common_interrupt;nvme_irq": 6,
        "[kernel threads];kthread;worker_thread": 4,
    }


def test_a_profile_is_bounded_and_loses_no_cost():
    lines = [text for n in range(3 * MAX_STACKS) for text in sample(ENGINE, 1 + n % 7, f"f{n // 2}", f"g{n}")]
    profile = profile_of(lines, [ENGINE], operations=1)
    assert len(profile.stacks) == MAX_STACKS
    assert sum(stack.cost for stack in profile.stacks) == sum(1 + n % 7 for n in range(3 * MAX_STACKS))
