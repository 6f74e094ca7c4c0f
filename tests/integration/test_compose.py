"""docker-compose.yml, read by the real Compose. iolab's services then run as processes, not containers."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from iolab.local.process import Process, free_port
from iolab_agent.conda import provision
from tests.support.services import throwaway_postgres, throwaway_redis
from tests.support.shared import PROJECT
from tests.support.waiting import wait_until

PASSWORDS = {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two"}


def compose_config(**variables):
    compose = provision("docker-compose", "5.*") / "bin/docker-compose"
    command = [compose, "--env-file", os.devnull, "--profile", "agent", "config", "--format", "json"]
    return subprocess.run(command, cwd=PROJECT, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_are_no_default_passwords(missing):
    finished = compose_config(**PASSWORDS | {missing: ""})
    assert finished.returncode != 0 and missing in finished.stderr


def test_only_the_proxy_is_published_and_nothing_runs_as_root():
    services = json.loads(compose_config(**PASSWORDS).stdout)["services"]
    published = [(name, port["host_ip"]) for name, each in services.items() for port in each.get("ports", [])]
    assert published == [("proxy", "127.0.0.1")]
    assert all("build" in service or service["user"] not in ("root", "0") for service in services.values())


def test_the_services_own_commands_serve_from_two_replicas_and_measure(tmp_path):
    port, second_port = free_port(), free_port()
    services = json.loads(compose_config(**PASSWORDS, IOLAB_PORT=str(port)).stdout)["services"]
    (tmp_path / "iolab").mkdir()
    with ExitStack() as stack:
        outside_a_container = {
            "postgresql://iolab:one@postgres:5432/iolab": stack.enter_context(throwaway_postgres()).url,
            "redis://:two@redis:6379/0": stack.enter_context(throwaway_redis()).url,
            "/var/lib": str(tmp_path),
            "0.0.0.0": "127.0.0.1",
        }

        def process(name, *words, port=port):
            def moved(text):
                for inside, outside in outside_a_container.items():
                    text = text.replace(inside, outside)
                return text

            program, *arguments = (
                moved(word.replace("8000", str(port))) for word in words or services[name]["command"]
            )
            environment = {key: moved(value) for key, value in services[name].get("environment", {}).items()}
            command = [Path(sys.executable).with_name(program), *arguments]
            made = Process(name, command, tmp_path / f"{name}.log", environment)
            stack.callback(made.stop)
            return made

        assert process("migrate").run() and process("enrol").run()
        for service in (
            process("api"),
            process("api", port=second_port),
            process("worker"),
            process("agent"),
        ):
            service.start()
        health_check = services["api"]["healthcheck"]["test"][1:]
        for replica in (port, second_port):
            wait_until(process("api", *health_check, port=replica).run)

        headers = {"Authorization": f"Bearer {(tmp_path / 'iolab/admin-token').read_text().strip()}"}
        with httpx.Client(
            base_url=f"http://127.0.0.1:{second_port}", headers=headers, trust_env=False
        ) as api:
            wait_until(lambda: api.get("/api/v1/sweeps").json()[0]["progress"].get("ok"))
