#!/usr/bin/env bash
# Has the released code write the stored files again, into a new folder: make.sh CHECKOUT OUTPUT
#
# CHECKOUT is a clone of release 0.3.0 with activo-upload and activo-jobs in build/bin, and with the
# tus server, as after ./run test --all. It also needs faketime and sqlite3.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
checkout=$(realpath "$1")
output=$(realpath "$2")
upload=$checkout/build/bin/activo-upload
jobs=$checkout/build/bin/activo-jobs
postgres_bin=$(pg_config --bindir)

# This path goes into the jobs and the uploads' keys.
work=/tmp/activo-0.3.0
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

# PostgreSQL refuses to run as root.
unprivileged() {
  if ((EUID == 0)); then setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; else "$@"; fi
}

# In the past, so that what lasts hours has run out, and what lasts a century has not.
in_2020=(env TZ=UTC faketime -m --exclude-monotonic '2020-01-01 00:00:00')

# The queues get a host name that is the same on every machine.
cat >host.cpp <<'END'
#include <cstring>
extern "C" int gethostname(char* name, size_t size) { return !std::strncpy(name, "writer", size); }
END
"${CXX:-c++}" -shared -fPIC host.cpp -o host.so

# The writers share the compiled library.
read -ra libpq <<<"$(pkg-config --cflags --libs libpq)"
compile=("${CXX:-c++}" -std=c++17 -pthread -DACTIVO_SEPARATE_COMPILATION -I"$checkout/include")
cat >library.cpp <<'END'
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>
#include <activo/src.hpp>
END
read -ra libpq_headers <<<"$(pkg-config --cflags libpq)"
"${compile[@]}" "${libpq_headers[@]}" -c library.cpp
# The writers of the earlier releases leave all that those could store, here in format 3.
writers=()
for source in 0.1.0/stored/write_queues 0.2.0/stored/write_additions 0.3.0/stored/write_controls; do
  writers+=("${source##*/}")
  "${compile[@]}" "$here/../../$source.cpp" library.o "$work/host.so" -o "${source##*/}" \
    -lsqlite3 "${libpq[@]}"
done

# Empty databases with small pages, which keep the files small.
for file in queues.db jobs.db; do sqlite3 "$file" 'PRAGMA page_size = 512; VACUUM'; done
for writer in "${writers[@]}"; do "${in_2020[@]}" "./$writer" sqlite queues.db; done
"${in_2020[@]}" ./write_queues close queues.db

# The server listens only on a socket in its own folder.
mkdir -m 777 pg
unprivileged "$postgres_bin/initdb" --no-sync --auth=trust --username=app --locale=C pg/data \
  >/dev/null
unprivileged "${in_2020[@]}" "$postgres_bin/postgres" -D pg/data -k "$work/pg" -h '' 2>pg.log &
database="host=$work/pg user=app dbname=postgres"
wait_until "$postgres_bin/pg_isready" -q -d "$database"
for writer in "${writers[@]}"; do "./$writer" postgres "$database"; done
# Only psql knows the lines \restrict and \unrestrict.
"$postgres_bin/pg_dump" --no-owner --no-privileges --column-inserts "$database" |
  grep -Ev '^\\(un)?restrict ' >"$output/postgres.sql"

# The tests make the same sources.
mkdir -p dest photos/sub
seq 10 39 >photos/first.txt
seq 1000 1399 | tee source.txt >photos/sub/second.txt
chmod 640 source.txt photos/first.txt photos/sub/second.txt

LD_PRELOAD=$work/host.so "$jobs" add -r photos/sub dest
LD_PRELOAD=$work/host.so "$jobs" add --relative --overwrite photos/first.txt dest

# A file of one chunk would need no record in a folder.
"$upload" --quiet --state-dir folder --remember --chunk-size 1k source.txt dest >/dev/null

export no_proxy='*'
node "$checkout/tests/tus/server.js" store >address &
servers+=($!)
wait_until test -s address
echo '[]' >rules
node "$checkout/tests/tus/proxy.js" "$(<address)" rules >requests &
servers+=($!)
wait_until test -s requests
endpoint=$(head -n 1 requests)
"$upload" --quiet --state-dir server --remember --metadata album=7 source.txt "$endpoint" >/dev/null

# The answer to the first file's last byte is lost, and the second file is turned away half-way.
echo '[{"method":"PATCH", "times":1, "lose":true}, {"method":"PATCH", "status":403}]' >rules
"$upload" --state-dir tree --parallel 1 -r photos "$endpoint" &>tree.log || [[ $? == 1 ]]
grep -q '"unconfirmed":true' tree/*.json

cp -r ./*.db folder server tree "$output"
chmod -R u=rwX,go=rX "$output"
