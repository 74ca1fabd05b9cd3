#!/usr/bin/env bats
# Programs and environments that were made for another machine.
# shellcheck disable=SC2016,SC2154 # wrappers expand their own variables; bats sets output
load common

setup() {
    common_setup
    need_fake_gpus
    GPUMUSTER_OPTIONS+=" --passive"
}

@test "a program for a newer processor fails if it states its level, and is listed if not" {
    [ "$(uname -m)" = x86_64 ] || skip "only x86-64 has levels"
    cc -x c - -o plain <<<'int main(void) { return 0; }'
    cc -x c - -o stated -Wl,-z,x86-64-v2 <<<'int main(void) { return 0; }'
    launch gpumuster --app ./plain --app ./stated
    verdict 0
    skipped app-unseen "./plain does not state which processors"
    rejudge '.nodes[0].apps[].node_cpu_level = 1'
    reasons 1 app-arch.cpu:fail:job
    same "$(finding app-arch .evidence | grep -o '[a-z]* needs[^"]*')" "stated needs x86-64-v2, and the node has v1"
}

@test "an injected library that needs a newer glibc is the image's fault only in a container" {
    echo 'GLIBC_9.1 { newer; };' >future.map
    library future/libc.so.6 'int newer(void) { return 0; }' -nostdlib -Wl,--version-script=future.map
    library host/libcuda.so.1 'int newer(void); int cuInit(void) { return newer(); }' -nostdlib future/libc.so.6
    node_has any cudaGetDeviceCount=35 driver_cuda=0 libcuda=1
    LD_LIBRARY_PATH+=:$PWD/host
    launch gpumuster
    same "$(fact '[.findings[] | select(.severity == "fail") | .id]')" '["driver-missing"]'
    says "libcuda.so.1 cannot be loaded" GLIBC_9.1
    lacks image
    container=podman launch gpumuster
    says "Rebuild the image on a base with glibc 9.1 or newer"
}

@test "a container whose access to the GPUs was withdrawn is told to restart" {
    node_has any cudaGetDeviceCount=100 nvmlInit_v2=999
    launch gpumuster
    ((status))
    lacks container
    container=podman launch gpumuster
    ((status))
    says "Restart the container"
    container=podman launch gpumuster ps
    says "Restart the container"
}

@test "the first node's CUDA_VISIBLE_DEVICES on another node is named, and no neighbour is blamed" {
    node node1 2 && node node2 2 0:pid=1 0:used_mib=9000
    GPUMUSTER_OPTIONS="--save $REPORT"
    local copied=(-n 2 -genv CUDA_VISIBLE_DEVICES 0 -genv HOSTNAME node1)
    hydra_nodes 2 "${copied[@]}" gpumuster
    same "$(finding environment-copied '[.reason, .nodes]')" '["environment-copied.taken",["node2"]]'
    verdict 0 environment-copied:warn:job
    says "CUDA_VISIBLE_DEVICES=0 came with HOSTNAME=node1"
    node node2 2
    hydra_nodes 2 "${copied[@]}" gpumuster --passive
    verdict 0
    noted environment-copied
    hydra_nodes 2 -n 4 -genv CUDA_VISIBLE_DEVICES 0,1 -genv HOSTNAME node1 gpumuster --passive
    same "$(finding environment-copied .id)" ""
}
