# Makes Python environments, with compiled modules that the real interpreter can import.
# shellcheck disable=SC2034 # SITE is for the tests

# environment FOLDER [PYTHON]: makes a venv, activates it, and sets SITE to its folder of packages.
environment() {
    "${2:-/usr/bin/python3}" -m venv --without-pip "$1"
    SITE=$(echo "$PWD/$1"/lib/python3*/site-packages)
    PATH=$PWD/$1/bin:$PATH
}

python_setup() {
    common_setup
    need_fake_gpus
    need /usr/bin/python3
    node any 1
    unset "${!PYTHON@}"
    GPUMUSTER_OPTIONS+=" --passive"
}

# put FILE LINE...
put() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

# extension PATH_WITHOUT_SUFFIX FUNCTION [FLAG...]: a module that needs FUNCTION, which may be
# getpid. The array is a PyModuleDef of the stable ABI, so no headers are needed.
extension() {
    library "$1.abi3.so" "int $2(void); void *PyModuleDef_Init(void *);
        static long definition[13] = {1, [5] = (long)\"module\"};
        void *PyInit_${1##*/}(void) { $2(); return PyModuleDef_Init(definition); }" "${@:3}"
}

# runs SCRIPT, breaks SCRIPT TEXT: what the real interpreter makes of it.
runs() {
    timeout 60 python3 -B "$1"
}
breaks() {
    local said
    said=$(timeout 60 python3 -B "$1" 2>&1) && return 1
    [[ $said == *"$2"* ]] || { echo "$said" && false; }
}

# app FILTER: applies a jq filter to the last --app of the first node.
app() {
    fact ".nodes[0].apps[-1] | $1"
}

# loaded NAME: the path of that library or extension module, or nothing.
loaded() {
    app ".libraries[] | select(.name == \"$1\") | .path"
}
