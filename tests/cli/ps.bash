# Real processes under real launchers, which the stand-in driver lists on its GPUs.
# shellcheck disable=SC2016 # each rank expands its own variables

# Writes ./rank. Each of its arguments is "GPU MIB SHARE [KIND]", where GPU may be a sum of L, the
# local rank. It has those contexts for 30 s.
write_rank() {
    cat >rank <<'END'
#!/bin/bash
L=${LOCAL_RANK:-${MPI_LOCALRANKID:-${OMPI_COMM_WORLD_LOCAL_RANK:-${SLURM_LOCALID:-0}}}}
folder=$FAKE_NODES/$(hostname) && [ -d "$folder" ] || folder=$FAKE_NODES/any
for context; do echo "$((${context%% *})) $$ ${context#* }" >>"$folder/processes"; done
echo $$ >>"$FAKE_NODES/../started"
exec sleep 30
END
    chmod +x rank
    : >started
}

# job COUNT COMMAND...: starts it in the background, and waits for that many more ranks to sleep.
job() {
    local wanted=$(($(wc -l <started) + $1))
    [ -p silence ] || mkfifo silence
    "${@:2}" 0<>silence >>job.log 2>&1 3>&- &
    JOBS+=($!)
    timeout 40 sh -c 'until [ "$(wc -l <started)" -ge "$0" ]; do sleep 0.05; done; sleep 0.1' $wanted || { cat job.log && false; }
}

end_jobs() {
    local pid
    for pid in $(<started) "${JOBS[@]}"; do
        ! grep -qzs "^FAKE_NODES=$FAKE_NODES\$" "/proc/$pid/environ" || kill "$pid" 2>/dev/null || :
    done
    JOBS=()
    : >started
    rm -f "$FAKE_NODES"/*/processes
}

# The rank and the buses of the GPUs of each process.
placement() {
    fact '[.nodes[] | .gpus as $gpus | .processes[]? | "\(.rank // "-"):\([.gpus[] as $id | $gpus[] | select(.id == $id) | .index] | join("+"))"] | join(" ")'
}

# ps_here OPTION...: ps ignores the --save of GPUMUSTER_OPTIONS.
ps_here() {
    launch gpumuster ps --save "$REPORT" "$@"
}
