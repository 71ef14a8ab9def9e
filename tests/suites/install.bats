# Installing, packing and the check for system packages.
load ../helpers/common
load ../helpers/toolbox

# Never rebuilds: other suites are using the tools.
make_here() { make -s -C "$ROOT" -o all BUILD="$BUILD" "$@"; }

@test "the installed tools work alone, and uninstall leaves no file" {
    make_here install PREFIX="$PWD/a prefix"
    mkdir 'a folder'
    cp 'a prefix/share/pimutils/digits/model.onnx' 'a folder/a model.onnx'
    ln -s '../a prefix/bin/pimcc' 'a folder/link'
    (cd 'a folder' && PATH=/usr/bin:/bin && ./link -o 'a program' 'a model.onnx' && '../a prefix/bin/pimsim' --timing-only 'a program')
    [[ $('a folder/link' --rules) -ef 'a prefix/include/pim.mk' ]]
    [[ -s 'a prefix/share/man/man5/pimstream.5' && -s 'a prefix/share/bash-completion/completions/pimsim' ]]
    make_here uninstall PREFIX="$PWD/a prefix"
    [[ ! $(find 'a prefix' ! -type d) && ! -e 'a prefix/share/pimutils' ]]
}

@test "the .deb holds the tools and names what they need" {
    command -v dpkg-shlibdeps || skip 'needs dpkg-dev'
    make_here install DESTDIR="$PWD/tree" PREFIX=/usr
    "$ROOT/pipelines/setup/deb.sh" tree 1.2.3 .
    dpkg-deb --field pimutils_1.2.3_*.deb Depends | grep 'libjansson.*parallel'
    dpkg-deb --extract pimutils_1.2.3_*.deb root
    zcat root/usr/share/doc/pimutils/changelog.gz | dpkg-parsechangelog -l - -S Version >version 2>&1
    [[ $(<version) == 1.2.3 ]]
    PATH=/usr/bin:/bin root/usr/bin/pimcc --check "$MODEL"
}

@test "the source archive holds all that a build reads" {
    make -s -C "$ROOT" dist BUILD="$PWD"
    tar -xf pimutils-*.tar.gz
    make -n -C pimutils-*/ install >plan
    [[ $(grep -c -- '-c -o build/lib/' plan) == "$(find "$ROOT/lib" -name '*.c' | wc -l)" ]]
}

@test "plain make names the missing packages and installs nothing" {
    PKG_CONFIG_LIBDIR=$PWD PKG_CONFIG_PATH='' run -2 make -C "$ROOT" BUILD="$PWD/build"
    [[ $output == *'apt-get install'*libjansson-dev*zlib1g-dev* && ! -e build ]]
}
