#!/usr/bin/env bash
# Usage: libraries.sh FOLDER PROCESSOR
# After download.sh, fills FOLDER/PROCESSOR/libraries with what faultd is compiled and linked with:
#   cc             the compiler, which sees no header or library of this machine
#   lib            the static libraries, and libsystemd
#   p11-kit-flags  for the linker
#   NOTICES        the libraries' versions and licences
set -euo pipefail
here=$(realpath "$(dirname "$0")")
work=$(realpath "$1")
processor=$2
triple=$processor-linux-gnu
declare -A debian_names=([x86_64]=amd64 [aarch64]=arm64)
architecture=${debian_names[$processor]}
sysroot=$work/sysroots/$processor-conda-linux-gnu/sysroot
prefix=$work/$processor/libraries
export CC=$prefix/cc AR=$triple-ar
export CFLAGS="-O2 -fPIE -fstack-protector-strong -D_FORTIFY_SOURCE=2 -ffile-prefix-map=$work=."
unset MAKEFLAGS CPPFLAGS LDFLAGS

listed() {
    grep "^$1 " "$here/libraries.txt"
}

unpack_binaries() {
    local suite names
    for suite in bookworm trixie; do
        names=$(listed "binary $suite" | cut -d' ' -f3-)
        [ $suite != bookworm ] || names+=" libsystemd-dev libsystemd0 base-files"
        # shellcheck disable=SC2046,SC2086 # One word for each package.
        (cd debs && "$here/apt.sh" "$work/apt" download -t "/^$suite/" $(printf "%s:$architecture " $names))
    done
    for deb in debs/*.deb; do
        dpkg-deb --extract "$deb" debian
    done
    cp -rL debian/usr/include/{.,"$triple"/.,glib-2.0/.} debian/usr/lib/"$triple"/glib-2.0/include/. include
    ln debian/usr/lib/"$triple"/*.a debian/usr/lib/gcc/"$triple"/12/libstdc++.a lib
    cp debian/usr/lib/"$triple"/libsystemd.so.0 lib/libsystemd.so
    # See linked/certificates.c.
    "$triple-nm" --quiet --undefined-only lib/libgnutls.a |
        sed -n 's/.* \(p11_kit_.*\)/-Wl,--defsym=\1=p11_kit_is_absent/p' | sort -u >p11-kit-flags
}

write_compiler() {
    cat >cc <<END
#!/bin/sh
exec $triple-gcc --sysroot=$sysroot -nostdinc -isystem $prefix/include \\
    -isystem $("$triple-gcc" -print-file-name=include) -isystem $sysroot/usr/include \\
    -B$sysroot/usr/lib64 -L$prefix/lib -L$sysroot/usr/lib64 -L$sysroot/lib64 "\$@"
END
    chmod +x cc
}

build_cjson() {
    # shellcheck disable=SC2086 # Several flags.
    "$CC" $CFLAGS -DENABLE_LOCALES -c "$1/cJSON.c"
    "$AR" rcs "$prefix/lib/libcjson.a" cJSON.o
    install -D -m 644 -t "$prefix/include/cjson" "$1/cJSON.h"
}

build_util-linux() {
    # Debian's patches make the generated files look old.
    local keep_generated=(-o "$1/configure" -o "$1/aclocal.m4" -o "$1/Makefile.in" -o "$1/config.h.in")
    CFLAGS=-O0 "$1/configure" --host="$triple" --disable-all-programs --enable-libsmartcols --disable-shared \
        --disable-{nls,dependency-tracking} --without-{python,systemd,udev,tinfo,ncursesw,readline,libz,libmagic,econf}
    make "${keep_generated[@]}" CFLAGS="$CFLAGS" libsmartcols/src/libsmartcols.h libsmartcols.la
    cp .libs/libsmartcols.a "$prefix/lib"
    install -D -m 644 -t "$prefix/include/libsmartcols" libsmartcols/src/libsmartcols.h
}

build_curl() {
    PKG_CONFIG_LIBDIR=/nonexistent cmake "$1" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$processor" \
        -DCMAKE_FIND_ROOT_PATH="$prefix" -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY \
        -DCMAKE_PREFIX_PATH=/ -DCMAKE_UNITY_BUILD=ON -DHTTP_ONLY=ON -DCURL_USE_GNUTLS=ON \
        -DCURL_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt -DCURL_CA_PATH=none \
        -D{BUILD_{SHARED_LIBS,CURL_EXE,TESTING,EXAMPLES,LIBCURL_DOCS,MISC_DOCS},PICKY_COMPILER}=OFF \
        -D{CURL_USE_{PKGCONFIG,LIBPSL,LIBSSH2},CURL_{ZLIB,BROTLI,ZSTD},USE_{NGHTTP2,LIBIDN2}}=OFF \
        -DCURL_DISABLE_{ALTSVC,AWS,COOKIES,DOH,FORM_API,HSTS,MIME,NETRC,NTLM,SRP,WEBSOCKETS}=ON
    make libcurl_static
    cp lib/libcurl.a "$prefix/lib"
    cp -r "$1/include/curl" "$prefix/include"
}

notice() {
    printf '\n\n======== %s\n\n' "$1"
    cat "$2"
}

write_notices() {
    echo "The programs of faultd contain these libraries, as Debian ships them, and GCC's run-time code."
    echo "\`apt-get source NAME=VERSION\` fetches each one's source. Of util-linux, only libsmartcols is linked."
    echo "Some are under the GNU LGPL: the bundle's relink-*.tar.gz links the programs with other builds of them."
    listed binary | while read -r _ _ name licensor; do
        # shellcheck disable=SC2016 # dpkg expands these.
        notice "$(dpkg-deb --show --showformat='${source:Package} ${source:Version}' "debs/$name"_*.deb)" \
            "debian/usr/share/doc/${licensor:-$name}/copyright"
    done
    listed source | while read -r _ _ name; do
        notice "$name $(dpkg-parsechangelog -l "$work/sources/$name/debian/changelog" -S Version)" \
            "$work/sources/$name/debian/copyright"
    done
    for licence in Apache-2.0 GPL-2 GPL-3 LGPL-2.1 LGPL-3; do
        notice "/usr/share/common-licenses/$licence" "debian/usr/share/common-licenses/$licence"
    done
}

rm -rf "$prefix"
mkdir -p "$prefix"/{debs,include,lib}
cd "$prefix"
unpack_binaries
write_compiler
for name in $(listed source | cut -d' ' -f3); do
    echo "  LIB $processor $name"
    mkdir "$name"
    trap 'tail -n 40 "$prefix/$name.log" >&2' EXIT
    (
        cd "$name"
        "build_$name" "$work/sources/$name"
    ) >"$name.log" 2>&1
    trap - EXIT
done
write_notices >NOTICES
