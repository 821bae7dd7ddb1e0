#!/bin/sh
# Run in the old Meilisearch's container. It leaves a dump that the next version imports as it
# starts, and keeps the old database beside it.
set -eu
call() { curl -fsS -H "Authorization: Bearer $MEILI_MASTER_KEY" -X "$1" "http://127.0.0.1:7700/$2"; }
field() { sed -n "s/.*\"$1\":\"\{0,1\}\([^\",]*\).*/\1/p"; }

task=$(call POST dumps)
path=tasks/$(echo "$task" | field taskUid)
while task=$(call GET "$path"); do
    case $(echo "$task" | field status) in
    enqueued | processing) sleep 1 ;;
    succeeded)
        dump=$(echo "$task" | field dumpUid)
        cp "dumps/$dump.dump" /data/upgrade.dump
        mv /data/index "/data/index-$dump"
        echo "Dumped. The old database is /data/index-$dump"
        exit 0
        ;;
    *) break ;;
    esac
done
echo "The dump failed, and nothing was changed: $task" >&2
exit 1
