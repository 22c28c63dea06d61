#!/usr/bin/env bash
# Has the released code write the stored files again, into a new folder: make.sh CHECKOUT OUTPUT
#
# CHECKOUT is a clone of commit 19997e5 in which ./run test --all has run. It also needs faketime
# and sqlite3.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
checkout=$(realpath "$1")
output=$(realpath "$2")
[[ $(git -C "$checkout" rev-parse HEAD) == 19997e5* ]] || { echo "not the release" >&2 && exit 1; }
upload=$checkout/build/bin/activo-upload
jobs=("$checkout/build/bin/activo-jobs" --broker jobs.db)
postgres_bin=$(pg_config --bindir)

# This path is stored in the jobs, and goes into the uploads' keys.
work=/tmp/activo-0.1.0
mkdir "$output" "$work"
cd "$work"
server=
clean_up() {
  [[ -z $server ]] || kill "$server"
  [[ ! -f pg/data/postmaster.pid ]] || unprivileged "$postgres_bin/pg_ctl" -s -D pg/data stop
  rm -r "$work"
}
trap clean_up EXIT

wait_until() {
  local limit=$((SECONDS + 60))
  until "$@" 2>/dev/null; do
    ((SECONDS < limit)) || { echo "waited in vain for: $*" >&2 && exit 1; }
    sleep 0.02
  done
}

# stop_when CONDITION COMMAND...
stop_when() {
  "${@:2}" &
  local id=$!
  wait_until "$1"
  kill "$id"
  wait "$id" || [[ $? == 143 ]]
}

# PostgreSQL refuses to run as root.
unprivileged() {
  if ((EUID == 0)); then setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; else "$@"; fi
}

# In the past, so that what lasts hours has run out on any machine, and what lasts a century has not.
in_2020=(env TZ=UTC faketime -m --exclude-monotonic '2020-01-01 00:00:00')

# Empty databases with small pages, which keep the files small.
for file in queues.db partition-{1,2,3}.db jobs.db; do
  sqlite3 "$file" 'PRAGMA page_size = 512; VACUUM'
done

read -ra libpq <<<"$(pkg-config --cflags --libs libpq)"
c++ -std=c++17 -pthread -I"$checkout/include" "$here/write_queues.cpp" -o write_queues \
  -lsqlite3 "${libpq[@]}"
"${in_2020[@]}" ./write_queues sqlite queues.db
./write_queues close queues.db
"${in_2020[@]}" ./write_queues partitions partition-{1,2,3}.db

# The server listens only on a socket in its own folder.
mkdir -m 777 pg
unprivileged "$postgres_bin/initdb" --no-sync --auth=trust --username=app --locale=C pg/data >/dev/null
unprivileged "${in_2020[@]}" "$postgres_bin/postgres" -D pg/data -k "$work/pg" -h '' 2>pg.log &
database="host=$work/pg user=app dbname=postgres"
wait_until "$postgres_bin/pg_isready" -q -d "$database"
./write_queues postgres "$database"
# Only psql knows the lines \restrict and \unrestrict.
"$postgres_bin/pg_dump" --no-owner --no-privileges --column-inserts "$database" |
  grep -Ev '^\\(un)?restrict ' >"$output/postgres.sql"

# The time has few nanoseconds, which shows that they are stored with no zeros in front.
seq 1000 1399 >source.txt
touch -d @1500000000.000000042 source.txt
mkdir dest

has_synced() { grep -q '"offset":[1-9]' folder/*.json; }
stop_when has_synced "$upload" --state-dir folder --limit-rate 500 source.txt dest
mv dest/.activo-*.part folder/

node "$checkout/tests/tus/server.js" store >address &
server=$!
wait_until test -s address
has_a_chunk() { [[ -n $(find store -type f ! -name '*.json' -size +499c) ]]; }
stop_when has_a_chunk "$upload" --state-dir tus --chunk-size 500 --limit-rate 500 source.txt \
  "$(<address)"

# A dead job, one that was given back half done, and one each without and with --overwrite.
touch missing.txt plain.txt replacing.txt
"${jobs[@]}" --lock-seconds 777 add missing.txt dest
rm missing.txt
"${jobs[@]}" work --until-empty
"${jobs[@]}" add source.txt dest
has_a_checkpoint() {
  sqlite3 -readonly jobs.db 'SELECT checkpoint FROM messages' | grep -q '"offset":[1-9]'
}
stop_when has_a_checkpoint "${jobs[@]}" work --limit-rate 500
"${jobs[@]}" add plain.txt dest
"${jobs[@]}" add --overwrite replacing.txt dest

cp -r ./*.db source.txt folder tus "$output"
chmod -R u=rwX,go=rX "$output"
