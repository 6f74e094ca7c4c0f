"""The server's Celery worker, with its scheduler in the same process."""

import threading

from celery import beat, signals

from iolab.celery_app import celery_app


def run_worker() -> None:
    # Having any receiver keeps Celery from replacing the command's logging.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    celery_app.loader.import_default_modules()
    # The schedule is fixed, so nothing needs remembering between starts.
    scheduler = beat.Service(celery_app, scheduler_cls=beat.Scheduler)
    threading.Thread(target=scheduler.start, name="scheduler", daemon=True).start()
    # Threads, so that a long analysis never holds up the reconciler.
    flags = [
        "--pool=threads",
        "--concurrency=4",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    ]
    celery_app.start(["--quiet", "worker", *flags])
