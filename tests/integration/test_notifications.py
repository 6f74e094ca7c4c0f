import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import sqlalchemy as sa

from iolab.findings.models import Analysis
from iolab.hosts.models import Host
from iolab.notifications.models import Notification
from tests.support.histories import measure
from tests.support.waiting import wait_until


class Receiver(BaseHTTPRequestHandler):
    """Refuses the first message that it is sent."""

    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(503 if len(self.server.messages) == 1 else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def settled(db):
    """Every host is analysed, and nothing waits to be sent."""
    db.rollback()
    fresh = sa.select(Analysis.host_id).join(Host).where(Analysis.runs_version == Host.runs_version)
    stale = db.query(Host).where(Host.id.not_in(fresh)).count()
    return not stale and not db.query(Notification).where(Notification.next_attempt_at.is_not(None)).count()


def test_workers_find_a_regression_and_send_it_once_after_a_retry(db, api, spawn, receiver):
    url = f"json://127.0.0.1:{receiver.server_port}/secret-path"
    for _ in range(2):
        spawn("iolab", "worker", IOLAB_NOTIFY_URLS=url, NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")
    measure(db, "6.1.0")
    measure(db, "6.6.0", 0.8)
    measure(db, "6.1.0", host="faster")
    measure(db, "6.6.0", 1.2, host="faster")
    wait_until(lambda: settled(db), seconds=140)
    measure(db, "6.3.0", 0.8)
    wait_until(lambda: settled(db), seconds=140)

    refused, accepted = receiver.messages
    finding = api.get("/findings", params={"host": "lab1"}).json()[0]
    detail = api.get(f"/findings/{finding['id']}")
    assert refused == accepted
    assert accepted["title"] == "iolab: high regression on lab1 (kernel)"
    assert accepted["message"].startswith("IOPS fell by 20%")
    assert accepted["message"].endswith(f"/findings/{finding['id']}")
    assert [(one["attempts"], bool(one["sent_at"])) for one in detail.json()["notifications"]] == [(2, True)]
    assert "secret-path" not in detail.text
