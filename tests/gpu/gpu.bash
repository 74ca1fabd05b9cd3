# What the tests on a real GPU share.
# shellcheck disable=SC2034 # for the tests

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    REPORT=$PWD/report.json
    export GPUMUSTER_OPTIONS="--save $REPORT" CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    TOOLKIT=$(dirname "$(realpath "$(command -v "${NVCC:-nvcc}" || echo /)")")/..
}

teardown() {
    [ -z "${MPS_STARTED-}" ] || echo quit | timeout 30 nvidia-cuda-mps-control
    [ -z "${HOLDER-}" ] || { kill "$HOLDER" && wait "$HOLDER"; } || :
}

mpich() {
    need mpiexec.mpich
    launch mpiexec.mpich "$@"
}
