# The README and the manual are true of the tools.
load ../helpers/common
load ../helpers/toolbox

export PARALLEL_HOME=$BATS_FILE_TMPDIR

render() { LC_ALL=C mandoc -Tascii "$1" | sed $'s/.\b//g'; }

# The commands under EXAMPLES: each line that starts with "$ ", and the deeper lines that go on from it.
examples_of() {
    render "$1" | awk '/^[A-Z]/ { inside = $0 == "EXAMPLES" }
        inside && /^ *\$ / { depth = index($0, "$"); print substr($0, depth + 2); open = /[\\|]$/; next }
        open && match($0, /[^ ]/) > depth { print; next }
        { open = 0 }'
}

run_script() { env -u MAKEFLAGS -u MAKELEVEL bash -ex "$1" </dev/null >"$1.out"; }

@test "the README's examples run" {
    mkdir build
    ln -s "$ROOT/pipelines" .
    # shellcheck disable=SC2016 # Markdown
    sed -n '/^```sh$/,/^```$/{/^```/!p}' "$ROOT/README.md" >readme.sh
    run_script readme.sh
    [[ -s build/try/slow.svg && -s build/try/noise/accuracy.svg ]]
}

@test "the README's links lead somewhere, and to every page" {
    grep -oE '\]\([^):]+\)' "$ROOT/README.md" | sed 's/^..//; s/.$//' | sort -u >links
    (cd "$ROOT" && xargs ls -d) <links
    run -1 grep -vxFf links <(cd "$ROOT" && ls man/*.[1-9])
}

@test "every page's examples run" {
    for page in "$ROOT"/man/*.[1-9]; do
        echo "== $page"
        cp -r "$DIGITS" "$BATS_TEST_TMPDIR/${page##*/}"
        cd "$BATS_TEST_TMPDIR/${page##*/}"
        onnx2spat model.onnx | spatrun --seed 1 -o first
        cp first/input_0.npy input.npy
        examples_of "$page" >examples.sh
        [[ -s examples.sh || $page != *.1 ]]
        run_script examples.sh
    done
}

@test "every tool has --help, --version, and a page with all of its options" {
    for path in "$BUILD"/bin/*; do
        tool=${path##*/}
        "$tool" --version | grep -E "^$tool \(pimutils\) [0-9]+\.[0-9]+\.[0-9]+$"
        misused 'unknown option' "$tool" --no-such-option
        render "$ROOT/man/$tool.1" >page
        "$tool" --help | sed -E '/^Passed to/,$d' | sed -nE 's/^  (-., |    )(--[^ ]+).*/\2/p' >options
        while read -r option; do
            echo "$tool $option"
            [[ $option == --help || $option == --version ]] || grep -qwe "$option" page
        done <options
    done
}

@test "completion offers options, choices, chips and tables" {
    # shellcheck source=/dev/null
    source "$ROOT/pipelines/completion.bash"
    offers() { COMP_CWORD=$(($# - 1)) && _pimutils "$1" "${@: -1}" "${@: -2:1}" && echo "${COMPREPLY[*]}"; }
    [[ $(offers pimcc --crossbar-) == '--crossbar-size --crossbar-count' ]]
    [[ $(offers spatmerge --sum-bits '') == '8 16 32' ]]
    [[ $(offers pimcc --chip is) == isaac && $(offers pimsim --device rr) == rram ]]
    [[ $(offers pimstat l) == 'layers links' && $(offers pimplot f) == floorplan ]]
    [[ $(offers pimcc -o '') == '' && $(offers pimsweep --goal t) == throughput ]]
    [[ $(offers pimcc --stop-after spat) == 'spatmerge spat2pim spat' ]]
    for path in "$BUILD"/bin/*; do complete -p "${path##*/}"; done
}

@test "the convolution in pimutils(7) gives the output that the page shows" {
    cp "$MODEL" .
    sed -n '/^\.Sh ONE CONV/,/^\.Sh ARCH/{/^\.Bd/,/^\.Ed/{/^\.[BE]d/!p}}' "$ROOT/man/pimutils.7" | sed 's/\\e/\\/g' >shown
    awk '/^\$ / || open { open = /\\$/; sub(/^\$ /, ""); print >"walk.sh"; next } { print }' shown >expected
    grep -q mvmul expected
    bash -e walk.sh | diff expected -
}
