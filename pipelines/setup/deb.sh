#!/bin/bash
# usage: deb.sh TREE VERSION FOLDER
# Packs a tree that was installed with PREFIX=/usr into a .deb in FOLDER.
set -euo pipefail
tree=$(realpath "$1") version=$2 folder=$3

find "$tree/usr/share/man" -type f -exec gzip -9n {} +

# Debian's form of the newest section of CHANGELOG.md.
doc=$tree/usr/share/doc/pimutils
{
    printf 'pimutils (%s) unstable; urgency=medium\n' "$version"
    awk '/^## / { sections++; next } sections == 1 { sub(/^- /, "* "); print /./ ? "  " $0 : "" }' "$doc/CHANGELOG.md"
    printf '\n -- %s <%s>  %s\n' "${DEBFULLNAME:-pimutils}" "${DEBEMAIL:-}" "$(date -Ru -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")"
} | cat -s | gzip -9n >"$doc/changelog.gz"

programs=()
for program in "$tree"/usr/bin/*; do
    [[ $(head -c 2 "$program") == '#!' ]] || programs+=("$program")
done
strip "${programs[@]}"

# dpkg-shlibdeps runs only beside a debian/control.
mkdir "$tree/DEBIAN" "$tree/debian"
touch "$tree/debian/control"
libraries=$(cd "$tree" && dpkg-shlibdeps -O --warnings=0 "${programs[@]}")
rm -r "$tree/debian"

cat >"$tree/DEBIAN/control" <<CONTROL
Package: pimutils
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-pimutils}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: ${libraries#*=}, parallel
Suggests: bash-completion, graphviz, jq, make, rsync
Section: electronics
Priority: optional
Description: compiler and simulator for ReRAM processing-in-memory chips
 A pipeline of small programs that compiles an ONNX network for a chip of
 crossbar cores, and reports its results, latency and energy.
CONTROL
dpkg-deb --root-owner-group --build "$tree" "$folder"
