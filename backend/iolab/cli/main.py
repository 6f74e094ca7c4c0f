"""The `iolab` command."""

from iolab.cli import backup, compare, findings, imports, migrate, runs, serve, sweep, up
from iolab_agent.cli.support import new_app, run_app

app = new_app("Did this Linux kernel make my I/O slower, and was it really the kernel?")
app.command()(up.up)
app.command()(sweep.sweep)
app.command()(sweep.presets)
app.command("import")(imports.import_)
app.add_typer(imports.past, name="imports")
app.command()(runs.runs)
app.command()(findings.findings)
app.command()(findings.finding)
app.command()(compare.compare)
app.command()(serve.sign_in)
app.command()(migrate.migrate)
app.command()(serve.serve)
app.command()(serve.worker)
app.command()(backup.backup)
app.command()(backup.restore)


def main() -> None:
    run_app(app, "iolab")
