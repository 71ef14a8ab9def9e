# The tutorial works as written, with the installed tools alone.
load ../helpers/common
load ../helpers/toolbox

export PARALLEL_HOME=$BATS_FILE_TMPDIR

@test "the tutorial's commands make its table and four figures" {
    make -s -C "$ROOT" -o all BUILD="$BUILD" install DESTDIR="$PWD" PREFIX=/usr
    sed -n "/build\/bin/d; s,=/usr,=\$PWD/usr,; s/^\\$ //p" "$ROOT/man/pimutils-tutorial.7" >tutorial.sh
    env -u MAKEFLAGS -u MAKELEVEL PATH="$PWD/usr/bin:/usr/bin:/bin" bash -ex tutorial.sh
    cd my-study
    make -q
    xmllint --noout energy.svg area.svg adc.svg search.svg
    [[ $(grep -c ' \\\\$' chips.tex) == 4 ]]
    grep -q 'class="error"' adc.svg
    [[ $(wc -l <search.tsv) == 61 && $(column best <search.tsv | total) == 1 ]]
}
