#!/usr/bin/env bash
# Has the released code write the stored files again, into a new folder: make.sh CHECKOUT OUTPUT
#
# CHECKOUT is a clone of release 0.2.0 in which ./run test --all has run. It also needs faketime
# and sqlite3.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
checkout=$(realpath "$1")
output=$(realpath "$2")
upload=$checkout/build/bin/activo-upload
queue=$checkout/build/bin/activo-queue
postgres_bin=$(pg_config --bindir)

# This path goes into the uploads' keys.
work=/tmp/activo-0.2.0
mkdir "$output" "$work"
cd "$work"
servers=()
clean_up() {
  ((${#servers[@]} == 0)) || kill "${servers[@]}"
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

# In the past, so that what lasts hours has run out, and what lasts a century has not.
in_2020=(env TZ=UTC faketime -m --exclude-monotonic '2020-01-01 00:00:00')

# The writer of 0.1.0 leaves messages in every state, here in the format of 0.2.0.
read -ra libpq <<<"$(pkg-config --cflags --libs libpq)"
for source in "$here/../../0.1.0/stored/write_queues.cpp" "$here/write_additions.cpp"; do
  c++ -std=c++17 -pthread -I"$checkout/include" "$source" -o "$(basename "$source" .cpp)" \
    -lsqlite3 "${libpq[@]}"
done

# Empty databases with small pages, which keep the files small.
for file in queues.db shared.db partition-{1,2}.db; do
  sqlite3 "$file" 'PRAGMA page_size = 512; VACUUM'
done
# The application's table has a name that format 1 used too.
sqlite3 shared.db "CREATE TABLE messages (text); INSERT INTO messages VALUES ('its own');
                   PRAGMA user_version = 1000; PRAGMA application_id = 8"
"$queue" --broker shared.db set changed --create --shared >/dev/null
for file in queues.db shared.db; do
  "${in_2020[@]}" ./write_queues sqlite "$file"
  "${in_2020[@]}" ./write_additions sqlite "$file"
  ./write_queues close "$file"
done
"${in_2020[@]}" ./write_additions partitions partition-{1,2}.db

# The server listens only on a socket in its own folder.
mkdir -m 777 pg
unprivileged "$postgres_bin/initdb" --no-sync --auth=trust --username=app --locale=C pg/data \
  >/dev/null
unprivileged "${in_2020[@]}" "$postgres_bin/postgres" -D pg/data -k "$work/pg" -h '' 2>pg.log &
database="host=$work/pg user=app dbname=postgres"
wait_until "$postgres_bin/pg_isready" -q -d "$database"
./write_queues postgres "$database"
./write_additions postgres "$database"
# Only psql knows the lines \restrict and \unrestrict.
"$postgres_bin/pg_dump" --no-owner --no-privileges --column-inserts "$database" |
  grep -Ev '^\\(un)?restrict ' >"$output/postgres.sql"

# The tests make the same sources.
mkdir -p dest photos/sub
seq 10 39 >photos/first.txt
seq 1000 1399 | tee source.txt >photos/sub/second.txt
chmod 640 source.txt photos/first.txt photos/sub/second.txt

# The first file of the tree has under 100 bytes.
has_synced() { grep -qsE '"offset":[0-9]{3}' "$state"/*.json; }
state='file'
stop_when has_synced "$upload" --state-dir file --limit-rate 500 source.txt dest
mv dest/.activo-*.part file/
state='tree'
stop_when has_synced "$upload" --state-dir tree --limit-rate 500 -r photos dest
mv dest/photos/sub/.activo-*.part tree/

# The second file spans three pieces of a fingerprint. The proxy sets a cookie, and lets the first
# file and one chunk of the second pass.
seq 100000 299999 >photos/sub/second.txt
echo '[{"method":"PATCH", "skip":2, "stall":0}, {"set":{"set-cookie":"node=7; Path=/"}}]' >rules
node "$checkout/tests/tus/server.js" store >address &
servers+=($!)
wait_until test -s address
node "$checkout/tests/tus/proxy.js" "$(<address)" rules >requests &
servers+=($!)
wait_until test -s requests
has_stalled() { grep -qs '"fingerprinted":1400000,.*"sent":1200000' tus/*.json; }
stop_when has_stalled env no_proxy='*' "$upload" --state-dir tus --chunk-size 600kB \
  --metadata album=7 -r photos "$(head -n 1 requests)"

cp -r ./*.db file tree tus "$output"
chmod -R u=rwX,go=rX "$output"
