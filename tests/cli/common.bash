# What every test of the command uses. make check sets BUILD and SOURCE.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; bats sets status and output
bats_require_minimum_version 1.5.0
# shellcheck source=tests/cli/nodes.bash
source "$(dirname "${BASH_SOURCE[0]}")/nodes.bash"

: "${SOURCE:=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)}" "${BUILD:=$SOURCE/build}"

common_setup() {
    cd "$BATS_TEST_TMPDIR" || return
    # Whatever the machine or an enclosing job has set must not decide a verdict.
    unset "${!SLURM@}" "${!CUDA_@}" "${!PMI@}" "${!OMP_@}" "${!GPUMUSTER_@}" "${!NCCL_@}" "${!GLOO_@}" container KUBERNETES_SERVICE_HOST
    export FAKE_NODES=$PWD/nodes LD_LIBRARY_PATH=$BUILD/tests/stage PATH=$BUILD/tests/stage:$PATH
    HWLOC_SYNTHETIC="pack:1 core:$(nproc --all) pu:1"
    export HWLOC_SYNTHETIC POCL_CACHE_DIR=$BUILD/tests/pocl-cache
    export OCL_ICD_VENDORS=$PWD/no-platforms UCX_TLS=self,sm,tcp UCX_NET_DEVICES=lo FI_PROVIDER=tcp FI_TCP_IFACE=lo
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_hwloc_base_binding_policy=none
    export OMPI_MCA_odls_base_sigkill_timeout=0 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    export PRTE_MCA_hwloc_default_binding_policy=none OMPI_MCA_orte_execute_quiet=1 PRTE_MCA_prte_execute_quiet=1
    mkdir -p nodes no-platforms
    REPORT=$PWD/report.json
    export GPUMUSTER_OPTIONS="--save $REPORT"
    node any 2
}

setup() {
    common_setup
    need_fake_gpus
}

need() {
    local program
    for program; do command -v "$program" >/dev/null || skip "$program is not installed"; done
}

need_fake_gpus() {
    [ -x "$BUILD/tests/stage/gpumuster-cuda" ] || skip "the stand-in GPUs need the CUDA headers and nvml.h"
}

need_root() {
    unshare -nmu true || skip "it needs root and namespaces"
}

# The build as it is installed, with PoCL's two CPU devices in place of the stand-ins.
use_pocl() {
    [[ -x $BUILD/tests/stage/gpumuster-opencl && -f /etc/OpenCL/vendors/pocl.icd ]] || skip "it needs OpenCL and PoCL"
    unset LD_LIBRARY_PATH
    export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_DEVICES="pthread pthread" PATH=$BUILD:$PATH
    node any 0
}

# The newer MPIs that ./bootstrap check installs.
need_conda_mpi() {
    [ -d "$SOURCE/.mpi/$1/lib" ] || skip "$1 is installed by ./bootstrap check only where there is micromamba"
}

need_torchrun() {
    [ -x "$SOURCE/.mpi/$1/bin/torchrun" ] || skip "torchrun is installed by ./bootstrap tools, where there is micromamba"
    # shellcheck disable=SC2034 # for the test
    TORCHRUN=$(realpath "$SOURCE/.mpi/$1")/bin/torchrun
}

need_mpi4py() {
    [ -x "$SOURCE/.mpi/mpi4py/bin/python" ] || skip "mpi4py is installed by ./bootstrap tools, where there is micromamba"
    # shellcheck disable=SC2034 # for the test
    MPI4PY=$(conda_mpi mpi4py)/bin/python
    export MPIR_CVAR_CH4_NETMOD=ofi
}

conda_mpi() {
    realpath "$SOURCE/.mpi/$1"
}

# Over UCX, MPICH 5.0.2 reads past a buffer of its own in MPI_Init, which ASan would stop.
conda_settings() {
    echo "LD_LIBRARY_PATH=$(conda_mpi "$1")/lib:$LD_LIBRARY_PATH MPIR_CVAR_CH4_NETMOD=ofi"
}

# launch COMMAND...: runs it for a bounded time, and sets status, output and elapsed_ms.
launch() {
    local start=${EPOCHREALTIME/[.,]/}
    rm -f "$REPORT"
    # Hydra fails if it passes the end of its input on to a job that has just ended, so there is none.
    [ -p "$BATS_FILE_TMPDIR/silence" ] || mkfifo "$BATS_FILE_TMPDIR/silence"
    run timeout -k 2 100 "$@" 0<>"$BATS_FILE_TMPDIR/silence" 3>&-
    elapsed_ms=$(((${EPOCHREALTIME/[.,]/} - start) / 1000))
    echo "\$ $* (status $status, $elapsed_ms ms)"
    echo "$output"
}

need_mpich() {
    need mpiexec.mpich
    [ -f "$BUILD/mpi-mpich.so" ] || skip "this build has no MPICH worker"
    # Ubuntu 24.04's is built for PMIx, which its own launcher does not offer.
    ! ldd "$(command -v mpichversion)" | grep -q libpmix || skip "this MPICH does not work with its launcher"
}

# version_of LAUNCHER: distributions ship different ones.
version_of() {
    "$1" --version | grep -m 1 -oE '[0-9]+\.[0-9]+\.[0-9]+'
}

hydra() {
    need_mpich
    launch mpiexec.mpich "$@"
}

openmpi() {
    need mpiexec.openmpi
    launch mpiexec.openmpi "$@"
}

# One user namespace around the whole job lets anyone give each node a host name.
launch_with_namespaces() {
    if unshare -u true 2>/dev/null; then
        launch "$@"
    else
        unshare -Uru true || skip "it needs user namespaces"
        launch unshare -Ur "$@"
    fi
}

# hydra_nodes COUNT ARGUMENT...: on hosts named node1, node2 and so on.
hydra_nodes() {
    need_mpich
    launch_with_namespaces mpiexec.mpich -launcher ssh -launcher-exec "$SOURCE/tests/cli/fake-ssh" -localhost 127.0.0.1 \
        -hosts "$(seq -s, -f '127.0.0.%g' 2 $(($1 + 1)))" "${@:2}"
}

# Open MPI 5's daemons refuse loopback, so the job has a network namespace with one more interface.
openmpi_nodes() {
    need mpiexec.openmpi ip
    launch_with_namespaces unshare -n sh -c 'ip link add own type veth peer name other && ip address add 192.0.2.1/24 dev own &&
        for link in lo own other; do ip link set $link up; done && exec "$@"' - \
        mpiexec.openmpi --mca plm_rsh_agent "$SOURCE/tests/cli/fake-ssh" -x FAKE_NODES -x LD_LIBRARY_PATH -x PATH \
        -x GPUMUSTER_OPTIONS -H "$(seq -s, -f '127.0.0.%g:2' 2 $(($1 + 1)))" "${@:2}"
}

same() {
    [ "$1" = "$2" ] || { printf 'got:      %s\nexpected: %s\n' "$1" "$2" && false; }
}

# says TEXT...: each is in the output, however it was wrapped.
says() {
    local text flat
    flat=$(tr -s ' \n' ' ' <<<"$output")
    for text; do [[ $flat == *"$text"* ]] || { echo "missing from the output: $text" && return 1; }; done
}

lacks() {
    [[ $output != *"$1"* ]] || { echo "should not be in the output: $1" && false; }
}

fact() {
    jq -c -r "$@" "$REPORT"
}

# verdict STATUS [ID:SEVERITY:BLAME...]: exactly these warnings and failures.
# Whether ranks outnumber CPUs depends on the machine, so that one counts only when it is named.
verdict() {
    local found
    found=$(fact --arg named "$*" '[.findings[] | select(.severity != "note")
        | select(.id != "cpu-oversubscribed" or ($named | contains("cpu-over")))
        | "\(.id):\(.severity):\(.blame)"] | unique | join(" ")')
    same "$status $found" "$1 $(printf '%s\n' "${@:2}" | LC_ALL=C sort | xargs)"
}

# finding ID FILTER: applies a jq filter to the first finding with that id.
finding() {
    fact --arg id "$1" "first(.findings[] | select(.id == \$id)) | $2"
}

# reasons STATUS [REASON:SEVERITY:BLAME...]: as verdict, by reason.
reasons() {
    local found
    found=$(fact '[.findings[] | select(.severity != "note" and .id != "cpu-oversubscribed")
        | "\(.reason):\(.severity):\(.blame)"] | unique | join(" ")')
    same "$status $found" "$1 $(printf '%s\n' "${@:2}" | LC_ALL=C sort | xargs)"
}

# on_node OPTION...: a check of the whole node, as a prolog makes it.
on_node() {
    launch gpumuster --mpi none --gpus-per-rank all "$@"
}

# beside NAME COMMAND...: runs it in the background, with nodes/NAME as its only node. The status,
# output and report go to NAME.status, NAME.out and NAME.json.
beside() {
    mkdir "nodes-$1" && ln -s "../nodes/$1" "nodes-$1/any"
    (
        FAKE_NODES=$PWD/nodes-$1 GPUMUSTER_OPTIONS="--save $1.json" timeout -k 2 100 "${@:2}" >"$1.out" 2>&1 </dev/null && code=0 || code=$?
        echo "$code" >"$1.status"
    ) 3>&- &
}

# result_of NAME: sets status, output and the report from a run that `beside` has finished.
result_of() {
    status=$(<"$1.status") output=$(<"$1.out") REPORT=$PWD/$1.json
    echo "== $1: $output"
}

noted() {
    same "$(finding "$1" .severity)" note
}

skipped() {
    [[ $(fact --arg check "$1" '.skipped[] | select(.check == $check) | .reason') == *"$2"* ]] ||
        { fact .skipped && false; }
}

count_of() {
    grep -c -- "$1" <<<"$output" || :
}

# Prints "PID NAME" for gpumuster's processes of this test, which have its folder in their environment.
own_processes() {
    local file name
    while read -r file; do
        { read -r name <"${file%environ}comm"; } 2>/dev/null || continue
        [[ $name != gpumuster* ]] || echo "${file//[!0-9]/} $name"
    done < <(grep -lzs "^FAKE_NODES=$FAKE_NODES\$" /proc/[0-9]*/environ)
}

nothing_is_left() {
    local tries
    for tries in 1 2 3 4 5 6 7 8 9 10; do
        [ -n "$(own_processes)" ] || return 0
        sleep 0.1
    done
    echo "still running after $tries tries: $(own_processes)" && false
}

# rejudge FILTER [OPTION...]: judges the last report again, changed by a jq filter.
rejudge() {
    [ -f base.json ] || cp "$REPORT" base.json
    jq "$1" base.json >changed.json
    launch gpumuster report changed.json "${@:2}"
}

# on_rank N COMMANDS: prints a wrapper that runs them on that rank before it starts the program.
on_rank() {
    cat >wrapper <<END
#!/bin/bash
if [ "\${PMI_RANK:-\${OMPI_COMM_WORLD_RANK:-\$SLURM_PROCID}}" = $1 ]; then $2; fi
exec "\$@"
END
    chmod +x wrapper
    echo "$PWD/wrapper"
}

# sabotaged_copy FOLDER BACKEND: puts a gpumuster with tests/fake/saboteur.c in its worker on PATH.
sabotaged_copy() {
    mkdir sabotaged
    cp "$1/gpumuster" sabotaged/
    ln -s "$BUILD/tests/sabotaged/gpumuster-$2" "$BUILD"/gpumuster-{host,mpi,kvs} sabotaged/
    PATH=$PWD/sabotaged:$PATH
}

# sabotage_is_noticed BYTES OPTION...: only the memory test writes so many bytes at once.
sabotage_is_noticed() {
    local step large=$1
    shift
    for step in fill copy upload download "fill,$large"; do
        SABOTAGE=$step launch gpumuster --deep "$@"
        verdict 2 data-corrupt:fail:node
        says 1234
    done
    says "1 wrong word in the memory test"
    for step in generate multiply; do
        SABOTAGE=$step launch gpumuster --deep "$@"
        verdict 2 compute-wrong:fail:node
        says "1 wrong row"
    done
}

# Puts a logger on PATH that writes to the file syslog.
capture_syslog() {
    mkdir bin && printf '#!/bin/sh\necho "$*" >>%s/syslog\n' "$PWD" >bin/logger && chmod +x bin/logger
    PATH=$PWD/bin:$PATH
}

# nhc OPTION...: runs the check under the LBNL NHC whose source folder NHC_SOURCE names. Without one,
# it has a die that hands the reason on as that one's does: through eval, between single quotes.
nhc() {
    printf '#!/bin/sh\necho "NHC fails: $2"\n' >offline && chmod +x offline
    if [ -z "${NHC_SOURCE-}" ]; then
        bash -c 'die() { eval ./offline node "$(printf "\47%s\47" "$2")"; } && . "$0" && check_gpumuster "$@"' "$SOURCE/contrib/gpumuster.nhc" "$@"
        return
    fi
    mkdir -p nhc/scripts && cp "$NHC_SOURCE/scripts/common.nhc" "$SOURCE/contrib/gpumuster.nhc" nhc/scripts/
    printf '* || export PATH=%s\n* || check_gpumuster %s\n' "$PATH" "$*" >nhc/nhc.conf
    bash "$NHC_SOURCE/nhc" -l - -D "$PWD/nhc" NHC_RM=slurm OFFLINE_NODE="$PWD/offline" ONLINE_NODE=true
}

# library PATH SOURCE [FLAG...]
library() {
    mkdir -p "$(dirname "$1")"
    cc -shared -fPIC -x c - -x none -Wl,-soname,"$(basename "$1")" -o "$1" "${@:3}" <<<"$2"
}

# Two packages of one core, each with GPUS GPUs, as this node's live topology.
two_sockets() {
    [ "$(taskset -c 0,1 nproc)" = 2 ] || skip "it needs CPUs 0 and 1"
    "$SOURCE/tests/tools/topology" 2 1 "$1" >live.xml
    unset HWLOC_SYNTHETIC
    export HWLOC_XMLFILE=$PWD/live.xml HWLOC_THISSYSTEM=1
    node any $(($1 * 2))
}
