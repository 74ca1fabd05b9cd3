#!/usr/bin/env bats
# Saved reports, fleets and formats.
# shellcheck disable=SC2016,SC2154 # the hostile name is meant literally; bats sets output
load common

setup() {
    common_setup
}

# fleet NODES FAULTY: makes base.json and the list `planted`.
fleet() {
    "$BUILD/tests/bin/fleet" "$1" "$2" 7 >base.json 2>planted
}

@test "every planted fault is found, and no other, in a report of at most 60 lines" {
    for size in "10 2" "200 22" "200 200"; do
        # shellcheck disable=SC2086 # two words
        fleet $size
        launch gpumuster report base.json
        same "$(fact '.findings[] | "\(.nodes[]) \(.id)"' | sort)" "$(sort planted)"
        ((${#lines[@]} <= 60 && $(wc -l <<<"$output") <= 60))
        # shellcheck disable=SC2046 # a list of words
        says $(cut -d' ' -f2 planted | sort -u)
    done
}

@test "the verdict lists faulty nodes as a host list, by the scheduler's names" {
    fleet 10 0
    rejudge '.nodes[1,2,3,7].gpus[0].health.ecc_uncorrected = 1 | .nodes[7].scheduler_name = "spare1"'
    says "--exclude=gpu[00002-00004],spare1"
    launch gpumuster report changed.json --format line
    same "$output" "gpumuster FAIL: ecc-errors gpu00002: GPU 0 (0000:18:00.0): 1 uncorrected ECC error (serial 1650000001000); in all on gpu[00002-00004,00008]"
}

@test "separate runs merge, are compared, and the newer of two counts" {
    fleet 3 0
    for n in 0 1 2; do jq ".nodes |= [.[$n] | del(.partners)]" base.json >$n.json; done
    jq '.time = "2027-01-01T00:00:00.000Z" | .nodes[0].gpus[0].measured.read_gbps = 2600' 1.json >older.json
    launch gpumuster report 0.json older.json 2.json
    verdict 2 bandwidth-low:fail:node
    for order in "older.json 1.json" "1.json older.json"; do
        # shellcheck disable=SC2086 # two words
        launch gpumuster report 0.json $order --expect-nodes 'gpu[00001-00002]'
        verdict 0
        noted report-superseded
    done
    cat 0.json 2.json >both.json
    launch gpumuster report both.json --expect-nodes 'gpu[00001-00004]'
    verdict 2 node-missing:fail:node
    same "$(finding node-missing .nodes)" '["gpu00002","gpu00004"]'
}

@test "a node unlike its siblings warns, and unlike the baseline fails" {
    fleet 5 0
    jq '.nodes |= .[:1]' base.json >good.json
    jq '.nodes |= .[:1] | .nodes[0].gpus[].name = "Other"' base.json >other.json
    rejudge '.nodes[3].gpus[].vbios = "96.00.00"'
    verdict 0 node-differs:warn:unknown
    rejudge '.nodes[3].driver = "570.1"'
    verdict 0 driver-drift:warn:unknown
    fewer='.nodes[3] |= (.gpus |= .[:7] | .ranks |= .[:7] | .views[0].gpus |= .[:7])'
    rejudge "$fewer"
    verdict 0 node-differs:warn:unknown
    rejudge "$fewer" --baseline good.json
    verdict 2 gpu-count:fail:node
    for change in 'driver = "570.1"' 'gpus[2].vbios = "1"' 'gpus[].name = "Other"'; do
        rejudge ".nodes[3].$change" --baseline good.json
        verdict 2 node-differs:fail:node
        same "$(finding node-differs .nodes)" '["gpu00004"]'
    done
    launch gpumuster report changed.json --baseline good.json --baseline other.json
    verdict 0
    rejudge '.nodes[].mpis[0].version = "MPICH 3"' --baseline good.json
    verdict 1 node-differs:fail:job
    rejudge '.nodes[].gpus[].health.nvlinks_active = 12' --baseline good.json
    cp "$REPORT" with-baseline.json
    launch gpumuster report with-baseline.json
    verdict 2 nvlink-down:fail:node
}

@test "a report with only the documented minimum of keys is judged" {
    fleet 3 0
    minimum='{schema, nodes: [.nodes[] | {hostname, boot_id, gpus: [.gpus[] | {id, name, pci, peak_gbps, measured: (.measured | del(.links))}],
        ranks: [.gpus as $gpus | .ranks[] | {rank, local_rank, cpus, gpu: $gpus[.local_rank].id}]}]}'
    rejudge "$minimum"
    verdict 0 check-skipped:warn:unknown
    rejudge "$minimum | .nodes[1].ranks[1].gpu = .nodes[1].ranks[0].gpu | .nodes[2].gpus[0].measured.read_gbps *= 0.85"
    verdict 3 bandwidth-low:fail:node gpu-oversubscribed:fail:job check-skipped:warn:unknown
}

@test "a report as people keep it gives the same result" {
    fleet 3 2
    gpumuster report base.json >expected || :
    { printf '\357\273\277' && sed 's/$/\r/' base.json; } >windows.json
    jq -cS '. + {note: "mine"} | .nodes[].rack = [{}] | .nodes[].scheduler_name = null' base.json >reformatted.json
    sed -E 's/("rank": [0-9]+),/\1.0,/; s/("memory_bus_bits": )5120/\15.12e3/' base.json >floats.json
    for file in windows.json reformatted.json floats.json; do
        launch gpumuster report $file
        same "$output" "$(cat expected)"
    done
}

# refused FILE TEXT
refused() {
    launch gpumuster report "$1"
    same "$status ${#lines[@]}" "64 1"
    says "$1: " "$2"
}

@test "what is no report is refused, naming the file and the cause" {
    fleet 3 0
    head -c 5000 base.json >short && refused short "cut short at line"
    sed 's/^/[0] /' base.json >labelled && refused labelled "rank labels"
    { cat base.json && printf '\n=====\n= BAD TERMINATION\n'; } >banner && refused banner '("=====")'
    jq '.schema = 2' base.json >newer && refused newer "schema 2"
    jq '.nodes[1].gpus[2].measured.h2d_gbps = "fast"' base.json >typed && refused typed ".nodes[1].gpus[2].measured.h2d_gbps must be a number"
    jq 'del(.nodes[0].hostname)' base.json >nameless && refused nameless ".nodes[0].hostname is missing"
    jq '.nodes = []' base.json >nodeless && refused nodeless 'no "nodes"'
    echo '{"a": 1}' >other && refused other "not a gpumuster report"
    gpumuster report base.json >text && refused text "--format json"
    gzip <base.json >zipped && refused zipped compressed
    echo '{"schema": 1,}' >comma && refused comma "line 1 is not valid JSON"
    : >empty && refused empty "it is empty"
    { printf '{"a":' && yes '[' | head -n 100000; } >nested && refused nested "maximum parsing depth"
    truncate -s 2G huge && refused huge "limit of 1024 MiB"
    refused absent "No such file"
    refused /dev/zero "not UTF-8 text"
}

@test "the recorded examples open, and pass" {
    for example in "$SOURCE"/examples/*.json; do
        launch gpumuster report "$example"
        verdict 0
        # Nothing in a released report may be dropped when it is read.
        same "$(fact -S .nodes)" "$(jq -cS .nodes "$example")"
    done
}

@test "real output fits the schema, and has no key that the schema lacks" {
    need_fake_gpus
    /usr/bin/python3 -c 'import jsonschema' || skip "python3-jsonschema is not installed"
    node node2 2 1:corrupt=copy 0:width=4 0:h2d=13 0:d2h=13
    hydra_nodes 2 -n 4 gpumuster --deep --app "$BUILD/tests/bin/hello-mpich"
    same "$status" 2
    jq 'walk(if type == "object" and .type == "object" then .additionalProperties //= false else . end)' "$SOURCE/docs/report.schema.json" >strict.json
    /usr/bin/python3 -m jsonschema -i "$REPORT" -i "$SOURCE/examples/h100.json" strict.json
}

HOSTILE=$'<script>alert(1)</script>"\'\\$(touch ran);\e[31m\xc2\x9b\n} 1'

hostile_report() {
    fleet 3 3
    jq --arg text "$HOSTILE" '.nodes[0] |= (.hostname = $text | .driver = $text | .layout.devices[].name = $text | .gpus[] |= (.name = $text | .serial = $text | .health.ecc_uncorrected = 1))' \
        base.json >hostile.json
}

@test "names stay text in every format" {
    hostile_report
    for format in "text" "text -v" line prometheus csv html json; do
        # shellcheck disable=SC2086 # one or two words
        launch gpumuster report hostile.json --format $format
        same "$status $(LC_ALL=C grep -c '[^ -~]' <<<"$output")" "2 0"
    done
    same "$(jq -r '.nodes[0].hostname' <<<"$output")" "$HOSTILE"
    launch gpumuster report hostile.json --format html
    lacks "<script>alert"
    same "$(count_of '<script')" 1
    eval "set -- $(gpumuster report hostile.json | sed -n 's/^Faulty nodes: //p')"
    same $# 1
    [ ! -e ran ]
}

@test "bytes that are not UTF-8 never cost the report" {
    need_fake_gpus
    node any 1 $'name=Caf\xe9'
    LD_LIBRARY_PATH+=$':/opt/\xff' hydra -n 1 gpumuster --passive --app $'/no/\xfe'
    verdict 1 app-missing:fail:job
    same "$(fact '.nodes[0].gpus[0].name')" 'Caf?'
    node any 1 name=Café
    LC_ALL=C launch gpumuster --passive --app /no/josé
    says "1 x Café" "/no/josé cannot be started"
}

@test "the Prometheus format is clean under promtool" {
    hostile_report
    launch gpumuster report hostile.json --format prometheus
    says 'gpumuster_exit_status 2' 'gpumuster_findings{id="pcie-degraded",severity="fail",blame="node",node="gpu00003",gpu="GPU-'
    need promtool
    promtool check metrics <<<"$output"
}

@test "in a browser, one slow GPU among 8,000 stands out on the first screen, and nothing is fetched" {
    need chromium
    fleet 1000 1
    gpumuster report base.json --format html --output page.html || :
    same "$(grep -cE 'src=|href=|url\(' page.html)" 0
    # The page forbids other scripts, so a copy without that rule is asked what the browser laid out.
    sed 's/<meta http-equiv[^>]*>//' page.html >probe.html
    cat >>probe.html <<'END'
<script>const odd = document.querySelectorAll(".map i.fail"), box = odd[0].getBoundingClientRect();
document.title = ["cells", document.querySelectorAll(".map i").length, odd.length, box.bottom < 900 && box.width >= 5,
    getComputedStyle(odd[0]).backgroundColor, document.querySelectorAll("svg").length, document.querySelectorAll("svg rect.fail").length].join(" ")</script>
END
    timeout 100 chromium --headless --no-sandbox --disable-gpu --user-data-dir="$PWD/profile" --window-size=1200,1000 \
        --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom "file://$PWD/probe.html" >laid-out.html
    same "$(grep -o '<title>.*</title>' laid-out.html)" "<title>cells 8000 1 true rgb(208, 23, 43) 2 1</title>"
}
