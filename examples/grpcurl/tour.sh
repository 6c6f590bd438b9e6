#!/usr/bin/env bash
# A tour of the API with grpcurl, which learns the contracts by reflection. It expects examples/serafim.yaml applied.
#   REPASSE_API_KEY=... bash examples/grpcurl/tour.sh
set -euo pipefail
address=${REPASSE_ADDRESS:-127.0.0.1:50051}
: "${REPASSE_API_KEY:?set it to a key of the workspace serafim}"

# grpcurl expands the header itself, which keeps the key out of the process list. With TLS, drop -plaintext.
call() {
    printf '\n# %s\n' "$1"
    grpcurl -plaintext -expand-headers -H 'authorization: Bearer ${REPASSE_API_KEY}' -d "$2" "$address" "repasse.v1.$1"
}

# Health and reflection need no key.
grpcurl -plaintext "$address" grpc.health.v1.Health/Check
grpcurl -plaintext "$address" list

# The same request_id gives the same turn, however often this runs.
call RouterService/SendMessage '{
  "workspace": "serafim", "request_id": "tour-1", "text": "Olá, bom dia!",
  "contact": {"address": "5531977776666", "name": "Joana"}
}'

call CrmService/MoveDeal '{
  "workspace": "serafim", "request_id": "tour-2", "address": "5531977776666", "funnel": "Comercial", "stage": "Closer"
}'

# The new stage belongs to another agent. The trail comes step by step, and then the turn.
call RouterService/StreamMessage '{
  "workspace": "serafim", "request_id": "tour-3", "text": "Quanto custa?", "contact": {"address": "5531977776666"}
}'

call CrmService/GetContact '{"workspace": "serafim", "address": "+55 (31) 97777-6666"}'
call CrmService/ListDealMoves '{"workspace": "serafim"}'
