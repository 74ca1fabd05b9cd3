#!/usr/bin/env bats
# The manual, the schema and the completion, against the program.
# shellcheck disable=SC2154 # bats sets output
load common

setup() {
    common_setup
}

options() {
    for command in check report history site node ps topo exec explain; do gpumuster "$command" --help; done | sed -nE 's/^  (-., )?--([a-z-]+).*/\2/p' | sort -u
}

@test "gpumuster(1) lists exactly the options and commands" {
    same "$(sed -nE 's/^\.It Fl (. , Fl )?-([a-z-]+).*/\2/p' "$SOURCE/man/gpumuster.1" | sort -u)" "$(options)"
    same "$(sed -n 's/^\.Ss gpumuster //p' "$SOURCE/man/gpumuster.1")" "$(gpumuster --help | sed -nE 's/^  gpumuster \[?([a-z]+).*/\1/p')"
}

@test "gpumuster-findings(7) and the schema are those of the tables (make regenerate)" {
    diff <("$BUILD/tests/bin/describe" findings) "$SOURCE/man/gpumuster-findings.7"
    diff <("$BUILD/tests/bin/describe" schema) "$SOURCE/docs/report.schema.json"
}

@test "every finding is explained, is in the manual, and is raised by some test" {
    ids=$(gpumuster explain | sed -nE 's/^  ([a-z-]+) .*/\1/p')
    (($(wc -l <<<"$ids") > 40))
    for id in $ids; do
        gpumuster explain "$id" | grep -q '^Fix: '
        grep -qx ".It Sy $id" "$SOURCE/man/gpumuster-findings.7"
        grep -qE " $id(\.[a-z-]+)?:(warn|fail):|noted $id" "$SOURCE"/tests/cli/*.bats || { echo "no test raises $id" && false; }
    done
    launch gpumuster explain gpu-nothing
    same "$status" 64
}

complete_words() {
    # shellcheck source=contrib/gpumuster.bash-completion
    source "$SOURCE/contrib/gpumuster.bash-completion"
    COMP_WORDS=(gpumuster "$@") COMP_CWORD=$#
    _gpumuster
    echo "${COMPREPLY[*]}"
}

@test "completion offers commands, options, choices and finding ids" {
    same "$(complete_words ex)" "exec explain"
    same "$(complete_words topo --x)" --xml
    same "$(complete_words ps --j)" --job
    same "$(complete_words --backend '')" "auto cuda opencl"
    same "$(complete_words report --ignore stalled,gpu-ov)" stalled,gpu-oversubscribed
    same "$(complete_words --ignore memory-remap.f)" memory-remap.failed
    same "$(complete_words --require gpu-aw)" gpu-aware-mpi
}

@test "the help keeps each option apart from its meaning, within 100 columns" {
    local command
    for command in check report history site node ps topo exec explain; do
        gpumuster "$command" --help >help
        same "$(grep -E '^  -' help | grep -vE '^  (-., )?--[a-z-]+( [^ ]+)?($|  )')" ""
        same "$(awk 'length > 100' help)" ""
    done
}
