#!/bin/sh
# A benchmark for iolab: pgbench against a new PostgreSQL cluster in the current directory.
# Arguments go to pgbench, such as `--client=32` or `--select-only`. PGBIN chooses the PostgreSQL.
set -eu

# PostgreSQL refuses root. In a user namespace root goes by the name nobody, and keeps its own files.
[ "$(id -u)" != 0 ] || exec unshare --user "$0" "$@"

if [ -z "${PGBIN:-}" ]; then
    initdb=$(command -v initdb || ls -v /usr/lib/postgresql/*/bin/initdb 2>/dev/null | tail -n 1)
    [ -n "$initdb" ] || { echo "PostgreSQL was not found: install it, or set PGBIN." >&2; exit 1; }
    PGBIN=$(dirname "$(readlink -f "$initdb")")
fi
unset PGPORT PGHOSTADDR PGSERVICE PGOPTIONS
# A socket's path may be only 107 bytes long, which the current directory's may exceed.
PGHOST=$(mktemp -d)
export PATH="$PGBIN:$PATH" PGHOST PGUSER=iolab PGDATABASE=postgres LC_ALL=C

finish() {
    [ -z "${server:-}" ] || { kill -s QUIT "$server" 2>/dev/null && wait "$server"; } || true
    rm -rf "$PGHOST"
}
trap finish EXIT
trap 'exit 143' TERM

initdb --pgdata=data --username=iolab --auth=trust --no-sync >/dev/null
# Not through pg_ctl, which would take the server out of the process group that the agent ends.
postgres -D data -k "$PGHOST" --listen_addresses= --log_min_messages=fatal >&2 &
server=$!
until pg_isready --quiet; do
    kill -0 "$server"
    sleep 0.1
done

# One unit of scale is about 15 MiB.
pgbench --initialize --quiet --scale=$((IOLAB_SIZE / 15728640 + 1)) >&2
psql --quiet --no-psqlrc --command=CHECKPOINT >&2
sync --file-system .

set -- --no-vacuum --client=8 --random-seed="$IOLAB_SEED" "$@"
[ "$IOLAB_RAMP_S" = 0 ] || pgbench "$@" --time="$IOLAB_RAMP_S" >/dev/null
# The log stays off the drive that is measured. Its third column is a transaction's latency in microseconds.
pgbench "$@" --time="$IOLAB_RUNTIME_S" --log --log-prefix="$PGHOST/transactions" >report
cat report >&2

tps=$(awk '$1 == "tps" { value = $3 } END { print value }' report)
cat "$PGHOST"/transactions.* | awk '$3 ~ /^[0-9]+$/ { print $3 }' | sort -n >latencies
count=$(wc -l <latencies)
[ "$count" -gt 0 ] || { echo "No transaction finished: run for longer." >&2; exit 1; }
percentile() { echo $(($(sed -n "$(((count * $1 + 99) / 100))p" latencies) * 1000)); }

cat <<JSON
[
  {"name": "iops", "value": $tps, "unit": "1/s", "better": "higher"},
  {"name": "p50_ns", "value": $(percentile 50), "unit": "ns", "better": "lower"},
  {"name": "p99_ns", "value": $(percentile 99), "unit": "ns", "better": "lower"}
]
JSON
