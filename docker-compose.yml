# iolab for a team. docs/operations.md says how to start it; the two passwords have no default.
name: iolab

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *confined
  build: .
  init: true
  environment:
    IOLAB_DATABASE_URL: postgresql://iolab:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/iolab
    IOLAB_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    IOLAB_PUBLIC_URL: ${IOLAB_PUBLIC_URL:-http://127.0.0.1:${IOLAB_PORT:-8000}}
    IOLAB_NOTIFY_URLS: ${IOLAB_NOTIFY_URLS:-}
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  postgres:
    <<: *confined
    image: postgres:18
    user: postgres
    shm_size: 256m
    environment:
      POSTGRES_USER: iolab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, since the image's first, temporary server already answers on the Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, iolab]
      interval: 5s
      retries: 12

  # No volume: PostgreSQL owns job state, and lost messages are sent again.
  redis:
    <<: *confined
    image: redis:8
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass $$REDISCLI_AUTH
        save ""
        END
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 12

  migrate:
    <<: *server
    restart: "no"
    command: [iolab, migrate, --admin-token, /var/lib/iolab/admin-token]
    volumes: ["admin:/var/lib/iolab"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  # Stateless: `--scale api=3` runs three behind the proxy.
  api:
    <<: *server
    command: [iolab, serve, --listen, 0.0.0.0, --port, "8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 30s

  # Background tasks, and the scheduler of the periodic ones.
  worker:
    <<: *server
    command: [iolab, worker]

  proxy:
    <<: *confined
    image: caddy:2
    user: "10001"
    cap_add: [NET_BIND_SERVICE] # Caddy's binary asks for it, and does not start without.
    environment: { XDG_CONFIG_HOME: /tmp, XDG_DATA_HOME: /tmp }
    command: [caddy, reverse-proxy, --from, ":${IOLAB_PORT:-8000}", --to, "api:8000"]
    ports: ["${IOLAB_LISTEN:-127.0.0.1}:${IOLAB_PORT:-8000}:${IOLAB_PORT:-8000}"]
    depends_on:
      api: { condition: service_healthy }

  # With `--profile agent`, the Docker host is measured as the host `local`.
  enrol:
    <<: *server
    profiles: [agent]
    restart: "no"
    command:
      - iolab
      - migrate
      - --admin-token=/var/lib/iolab/admin-token
      - --agent-config=/var/lib/iolab-agent/agent.toml
    volumes: ["admin:/var/lib/iolab", "agent:/var/lib/iolab-agent"]

  agent:
    <<: *confined
    profiles: [agent]
    build: .
    init: true
    command: [iolab-agent, run, --config, /var/lib/iolab-agent/agent.toml]
    # So that a public URL on loopback leads to the API from in here too.
    network_mode: service:proxy
    # Docker's own profile refuses io_uring.
    security_opt: ["no-new-privileges:true", "seccomp=./agent/seccomp.json"]
    ulimits: { memlock: -1 }
    volumes: ["agent:/var/lib/iolab-agent"]
    depends_on:
      enrol: { condition: service_completed_successfully, restart: true }

volumes:
  postgres:
  admin:
  agent:
