from typing import Annotated

from fastapi import APIRouter, Query

from iolab.auth.deps import Viewer
from iolab.charts.advice import AdviceQuery, advise
from iolab.charts.facets import count_facets
from iolab.charts.figures import build_figure
from iolab.charts.schemas import EngineAdvice, Facets, Figure, View
from iolab.charts.spec import ChartSpec
from iolab.charts.views import choose_view
from iolab.http.deps import DbSession
from iolab.runs.filters import CellFilter
from iolab_agent.wire.base import Name

router = APIRouter(tags=["charts"])


class ViewQuery(CellFilter):
    view: Name | None = None


@router.get("/figure")
def get_figure(spec: Annotated[ChartSpec, Query()], db: DbSession, user: Viewer) -> Figure:
    return build_figure(db, spec)


@router.get("/view")
def get_view(query: Annotated[ViewQuery, Query()], db: DbSession, user: Viewer) -> View:
    """The charts of a ready view, or without a name those that suit the selection."""
    return choose_view(db, query, query.view)


@router.get("/facets")
def get_facets(filters: Annotated[CellFilter, Query()], db: DbSession, user: Viewer) -> Facets:
    return count_facets(db, filters)


@router.get("/engine-advice")
def get_engine_advice(query: Annotated[AdviceQuery, Query()], db: DbSession, user: Viewer) -> EngineAdvice:
    return advise(db, query)
