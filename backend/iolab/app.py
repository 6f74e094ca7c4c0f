"""The web application: the API under /api/v1, and the UI."""

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware

import iolab.audit.router
import iolab.auth.people_router
import iolab.auth.router
import iolab.charts.router
import iolab.compare.router
import iolab.demo.router
import iolab.enrolment.router
import iolab.exports.router
import iolab.findings.router
import iolab.hosts.router
import iolab.imports.router
import iolab.investigations.router
import iolab.jobs.router
import iolab.models
import iolab.monitoring.router
import iolab.result_sets.router
import iolab.runs.router
import iolab.schedules.router
import iolab.sweeps.router
import iolab.traces.router
from iolab.auth.anonymous import AnonymousFilter
from iolab.http import health, ui
from iolab.http.body_limit import BodyLimit
from iolab.http.errors import install_error_handlers
from iolab.http.guards import RequestGuard
from iolab.monitoring.requests import RequestWatcher
from iolab.schemas import Problem
from iolab_agent import __version__

API = "/api/v1"

FEATURES = (
    iolab.audit.router.router,
    iolab.auth.router.router,
    iolab.auth.people_router.router,
    iolab.charts.router.router,
    iolab.compare.router.router,
    iolab.demo.router.router,
    iolab.enrolment.router.router,
    iolab.exports.router.router,
    iolab.findings.router.router,
    iolab.hosts.router.router,
    iolab.imports.router.router,
    iolab.investigations.router.router,
    iolab.jobs.router.router,
    iolab.result_sets.router.router,
    iolab.runs.router.router,
    iolab.schedules.router.router,
    iolab.sweeps.router.router,
    iolab.traces.router.router,
)


def create_app() -> FastAPI:
    app = FastAPI(
        title="iolab",
        version=__version__,
        openapi_url=f"{API}/openapi.json",
        # The stock documentation pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    install_error_handlers(app)
    # From the innermost outwards.
    app.add_middleware(AnonymousFilter)
    app.add_middleware(GZipMiddleware, compresslevel=4)
    app.add_middleware(BodyLimit)
    app.add_middleware(RequestGuard)
    app.add_middleware(RequestWatcher)
    problem = {"model": Problem, "description": "Refused or unavailable; `detail` says why."}
    for feature in FEATURES:
        app.include_router(feature, prefix=API, responses={"4XX": problem, 503: problem})
    app.include_router(health.router)
    app.include_router(iolab.monitoring.router.router)
    app.include_router(iolab.auth.router.pages)
    app.include_router(iolab.result_sets.router.pages)
    app.include_router(ui.router)  # Last: it takes every other path.
    return app
