#!/bin/sh
# Streams a short search from each of the four endpoints of the server on this machine,
# at EVOWALK_PORT and with EVOWALK_TOKEN if they are set. Reflection stands in for the .proto files.
set -eu

# Kubernetes may set it to tcp://HOST:PORT, which is not meant for us.
case "${EVOWALK_PORT:-}" in '' | *[!0-9]*) EVOWALK_PORT=50051 ;; esac

run() {
    # grpcurl fills in the token itself, which keeps it out of the list of processes.
    # shellcheck disable=SC2016
    EVOWALK_TOKEN="${EVOWALK_TOKEN:-}" grpcurl -plaintext -emit-defaults -d "$2" \
        -expand-headers -H 'authorization: Bearer ${EVOWALK_TOKEN}' \
        "127.0.0.1:$EVOWALK_PORT" "evowalk.v1.OptimizerService/$1"
}

run RunGenetic '{"seed": 0, "max_generations": 5, "algorithm": {"population_size": 50}}'
run RunDiffusive '{"seed": 0, "max_generations": 5}'
run RunRandomSampling '{"seed": 0, "max_generations": 5}'
run RunContinualEvolution '{"seed": 0, "max_generations": 5, "task": {"oscillator": {}}}'
