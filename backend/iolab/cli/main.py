"""The `iolab` command."""

from iolab.cli import backup, serve, sweep, up
from iolab_agent.cli.support import new_app, run_app

app = new_app("Did this Linux kernel make my I/O slower, and was it really the kernel?")
app.command()(up.up)
app.command()(sweep.sweep)
app.command()(sweep.presets)
app.command()(serve.sign_in)
app.command()(serve.serve)
app.command()(serve.worker)
app.command()(backup.backup)
app.command()(backup.restore)


def main() -> None:
    run_app(app, "iolab")
