#!/usr/bin/env bash
# Usage: package.sh BUILD OUTPUT PROCESSOR VERSION-RELEASE
# Wraps the files of `make install`, from the programs in BUILD, as three debs, three RPMs and a tarball.
set -euo pipefail
umask 022
here=deploy/bundle
build=$1
output=$2
processor=$3
version=$4
maintainer=${MAINTAINER:?this is no git checkout, so set MAINTAINER to your name and <address>}
programs=(fd-agent fd-aggregator fdctl)
work=$(realpath -m "$build/packaging")
archive=faultd-$version-$processor

# stage PROGRAM FOLDER PREFIX
stage() {
    local prefix=$2$3
    env -u MAKEFLAGS make --no-print-directory BUILD="$build" PROCESSOR="$processor" \
        DESTDIR="$2" PREFIX="$3" "install-$1"
    "$processor-linux-gnu-strip" "$prefix/bin/$1"
    {
        printf 'Copyright 2026 the authors of faultd, as its git history names them.\n'
        printf 'No licence has been chosen for faultd yet.\n\n'
        cat "$build/libraries/NOTICES"
        [ "$1" != fd-agent ] || [ ! -e "$build/py-spy/files/bin" ] || cat "$build/py-spy/files/py-spy.NOTICES"
    } | install -D -m 644 /dev/stdin "$prefix/share/doc/$1/copyright"
    if [ "$1" = fd-agent ] && [ -e "$build/py-spy/files/bin" ]; then
        mkdir "$prefix/lib/faultd"
        cp -r "$build"/py-spy/files/*/ "$prefix/lib/faultd"
        find "$prefix/lib/faultd" -name '*.so.*' -exec "$processor-linux-gnu-strip" --strip-unneeded {} +
    fi
}

stage_package() {
    local tree=$work/rpm/$1
    stage "$1" "$tree" /usr
    gzip -9n "$tree"/usr/share/man/*/*
    [ "$1" = fdctl ] || install -D -m 644 -t "$tree/etc/faultd" "deploy/examples/${1#fd-}.conf"
}

write_deb() {
    local tree=$work/deb/$1 architecture=${processor/x86_64/amd64} script
    cp -al "$work/rpm/$1" "$tree"
    printf 'faultd (%s) unstable; urgency=medium\n\n  * See changelog.gz.\n\n -- %s  %s\n' "$version" \
        "$maintainer" "$(date -Rd "@${SOURCE_DATE_EPOCH:-$(date +%s)}")" |
        gzip -9n >"$tree/usr/share/doc/$1/changelog.Debian.gz"
    gzip -9n <CHANGELOG.md >"$tree/usr/share/doc/$1/changelog.gz"
    if [ "$1" != fdctl ]; then
        mkdir "$tree/lib"
        mv "$tree/usr/lib/systemd" "$tree/lib"
        rmdir --ignore-fail-on-non-empty "$tree/usr/lib"
        for script in postinst prerm postrm; do
            sed "s/@DAEMON@/$1/" "$here/deb/$script.sh" | install -D /dev/stdin "$tree/DEBIAN/$script"
        done
        echo "/etc/faultd/${1#fd-}.conf" >"$tree/DEBIAN/conffiles"
    fi
    mkdir -p "$tree/DEBIAN"
    (cd "$tree" && find . -type f ! -path "./etc/*" ! -path "./DEBIAN/*" -printf "%P\0" | xargs -0 md5sum) \
        >"$tree/DEBIAN/md5sums"
    cat - "$here/deb/$1.control" >"$tree/DEBIAN/control" <<END
Package: $1
Source: faultd
Version: $version
Architecture: ${architecture/aarch64/arm64}
Maintainer: $maintainer
Section: admin
Priority: optional
Installed-Size: $(du -sk --apparent-size "$tree" | cut -f1)
Depends: libc6 (>= 2.28), libgcc-s1 | libgcc1, libsystemd0
END
    dpkg-deb --root-owner-group -Zgzip -z6 --build "$tree" "$output" >/dev/null
}

write_rpms() {
    rpmbuild -bb --quiet --target "$processor-linux" --define "_topdir $work/rpmbuild" --define "staged $work/rpm" \
        --define "_rpmdir $(realpath "$output")" --define "_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm" \
        --define "faultd_version ${version%-*}" --define "faultd_release ${version##*-}" \
        --define "packager $maintainer" "$here/faultd.spec" >/dev/null
}

# write_tarball FOLDER NAME
write_tarball() {
    tar -C "$1" --owner=0 --group=0 --numeric-owner --sort=name --transform="s|^\.|$2|" -czf "$output/$2.tar.gz" .
}

stage_relinking() {
    local library
    install -D -t "$work/relink" "$here/relink.sh"
    install -m 644 -t "$work/relink" "$build"/relink/*.o "$build/libraries/NOTICES"
    cat "$here/link-flags" "$build/libraries/p11-kit-flags" >"$work/relink/link-flags"
    for library in $(<"$here/link-flags"); do
        library=$build/libraries/lib/lib${library#-l}.a
        [ ! -e "$library" ] || install -D -m 644 -t "$work/relink/lib" "$library"
    done
}

shopt -s nullglob
"$here/check-elf.sh" "${programs[@]/#/$build/bin/}" "$build"/py-spy/files/{bin,lib}/*
rm -rf "$work" "$output"
mkdir -p "$work/deb" "$output"
for program in "${programs[@]}"; do
    stage_package "$program"
    write_deb "$program"
    stage "$program" "$work/tarball" /usr/local
done
write_rpms
write_tarball "$work/tarball/usr/local" "$archive"
stage_relinking
write_tarball "$work/relink" "relink-$archive"
(cd "$output" && sha256sum ./*.{deb,rpm,gz} >SHA256SUMS)
