"""How often an investigation names the planted commit, and in how many boots. All data is synthetic.

Run it from the repository's root: python -m benchmarks.bisection
"""

import importlib
import sys

TRIALS = 200
# Step, boot noise and commits. The first is the target's.
CONDITIONS = [
    (-0.05, 0.02, 60),
    (-0.05, 0.02, 15_000),
    (-0.05, 0.005, 60),
    (-0.30, 0.02, 60),
    (-0.03, 0.02, 60),
]


def main() -> int:
    run_trials = importlib.import_module("tests.support.simulated_bisection").run_trials
    met = []
    print("step  boot noise  commits  right  wrong  none named  boots")
    for step, noise, commits in CONDITIONS:
        right, wrong, boots = run_trials(TRIALS, step=step, noise=noise, commits=commits)
        undecided = TRIALS - right - wrong
        print(f"{step:4.0%}  {noise:10.1%}  {commits:7}  {right:5}  {wrong:5}  {undecided:10}  {boots:5.1f}")
        met.append(right >= 0.95 * TRIALS and boots <= 45)
    return 0 if met[0] else 1


if __name__ == "__main__":
    sys.exit(main())
