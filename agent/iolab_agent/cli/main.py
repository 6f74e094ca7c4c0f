"""The `iolab-agent` command."""

from iolab_agent.cli.bench import bench
from iolab_agent.cli.doctor import doctor_command
from iolab_agent.cli.enroll import enroll
from iolab_agent.cli.inspect import inspect_command
from iolab_agent.cli.run import run
from iolab_agent.cli.support import new_app, run_app

app = new_app("Inspect this host, measure on it, and run jobs for an iolab server.")
app.command()(bench)
app.command("inspect")(inspect_command)
app.command("doctor")(doctor_command)
app.command()(enroll)
app.command()(run)


def main() -> None:
    run_app(app, "iolab-agent")
