"""The check that holds later versions to a released schema can fail, and passes what only adds."""

from typing import Literal

import pytest
from fastapi import FastAPI
from pydantic import Field, create_model

from tests.support.compatibility import breaking_changes, lost_values

ASKED = {"name": (str, Field(max_length=10)), "mode": (Literal["a", "b"], "a"), "depth": (int | None, None)}
ITEM = {"iops": (float, ...), "kernel": (str | None, ...), "status": (Literal["ok"], ...)}


def schema(asked=None, item=None, path="/runs", status=200, limit=int):
    def model(name, fields):
        return create_model(name, **{name: field for name, field in fields.items() if field})

    app, body = FastAPI(), model("Asked", ASKED | (asked or {}))

    @app.post(path, status_code=status, response_model=dict[str, list[model("Item", ITEM | (item or {}))]])
    def route(given: body, limit: limit = 1): ...

    return app.openapi()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"path": "/results"}, "POST /runs is gone"),
        ({"status": 201}, "no longer answers 200"),
        ({"limit": bool}, "query limit was integer and is boolean"),
        ({"asked": {"depth": None}}, "body.depth is gone"),
        ({"asked": {"host": (str, ...)}}, "body.host is now required"),
        ({"asked": {"depth": (int, 1)}}, "body.depth was null and is integer"),
        ({"asked": {"name": (str, Field(max_length=9))}}, "body.name has a stricter maxLength"),
        ({"asked": {"mode": (Literal["a", "c"], "a")}}, "body.mode takes fewer values"),
        ({"asked": {"mode": (Literal["a", "b"], "b")}}, "body.mode has another default"),
        ({"item": {"iops": None}}, "200[][].iops is gone"),
        ({"item": {"iops": (float | None, ...)}}, "iops was number and is null"),
        ({"item": {"iops": (float, 0)}}, "iops is no longer always there"),
        ({"item": {"kernel": (list[str], ...)}}, "kernel was string and is array"),
    ],
)
def test_a_breaking_change_is_named(change, named):
    [found] = breaking_changes(schema(), schema(**change))
    assert named in found


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"limit": float},
        {"asked": {"host": (str, ""), "name": (str | None, None), "mode": (Literal["a", "b", "c"], "a")}},
        {"item": {"p50_ns": (float, ...), "kernel": (str, ...), "status": (Literal["ok", "failed"], ...)}},
    ],
)
def test_adding_and_accepting_more_break_nothing(change):
    assert breaking_changes(schema(), schema(**change)) == []


def test_values_may_gain_fields_and_nothing_else():
    old = {"runs": [{"iops": 1, "kernel": None}]}
    assert list(lost_values(old, {"runs": [{"iops": 1, "kernel": None, "new": 2}], "total": 1})) == []
    assert list(lost_values(old, {"runs": [{"iops": 2}]})) == [".runs[0].iops", ".runs[0].kernel"]
    assert list(lost_values(old, {"runs": []})) == [".runs"]
