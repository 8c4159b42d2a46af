# shellcheck shell=bash disable=SC2154
# Makes the tarball and the .deb, which hold the same files. Source it after portable.sh.
stage=$PWD/build-portable/stage
rm -rf "$stage"
DESTDIR=$stage meson install -C build-portable --quiet
tree=$stage/usr
version=$(build-portable/cutrace --version)
version=${version#cutrace }

# copy_licences FILE: those of the conda package that a file of the build environment came from.
copy_licences() {
  local record source
  record=$(grep -lF "\"${1#"$release"/}\"" "$release"/conda-meta/*.json | head -n 1)
  source=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
  mkdir -p "$tree/share/doc/cutrace/licences"
  if [ -d "$source/info/licenses" ]; then
    cp -rT "$source/info/licenses" "$tree/share/doc/cutrace/licences/$(basename "$record" .json)"
  fi
  printf '%s\t%s\n' "$(basename "$record" .json)" \
    "$(sed -n 's/.*"license": "\(.*\)".*/\1/p' "$record" | head -n 1)"
}

# The command's libraries travel with it, each as a file of its own, so that one can be replaced.
mkdir "$tree/lib/cutrace"
{
  while read -r name _ path _; do
    [[ $path == "$release"/* ]] || continue
    cp -L "$path" "$tree/lib/cutrace/$name"
    chmod u+w "$tree/lib/cutrace/$name"
    "$release/bin/patchelf" --set-rpath "\$ORIGIN" "$tree/lib/cutrace/$name"
    copy_licences "$(readlink -f "$path")"
  done < <(ldd build-portable/cutrace)
  for header in CLI/CLI.hpp nlohmann/json.hpp spdlog/spdlog.h fmt/format.h; do
    copy_licences "$release/include/$header"
  done
} | sort -u >"$stage/bundled"
mv "$stage/bundled" "$tree/share/doc/cutrace/licences/from-conda-forge.txt"
cp tools/page/uplot/LICENSE "$tree/share/doc/cutrace/licences/uPlot"
cp tools/page/d3-flame-graph/d3-flame-graph.LICENSE "$tree/share/doc/cutrace/licences/d3-flame-graph"
strip --strip-unneeded "$tree/bin/cutrace" "$tree/lib/libcutrace.so"
"$release/bin/patchelf" --remove-rpath "$tree/lib/libcutrace.so"
"$release/bin/patchelf" --set-rpath "\$ORIGIN/../lib/cutrace" "$tree/bin/cutrace"
chmod -R u+w,go=u-w "$stage"

mkdir -p dist
name=cutrace-$version-linux-$(uname -m)
tar -C "$stage" --owner=0 --group=0 --transform "s/^usr/$name/" -czf "$stage/tarball" usr
mv "$stage/tarball" "dist/$name.tar.gz"
say "made dist/$name.tar.gz"

if have dpkg-deb; then
  architecture=$(dpkg --print-architecture)
  mkdir -m 755 "$stage/DEBIAN"
  echo 'activate-noawait ldconfig' >"$stage/DEBIAN/triggers"
  cat >"$stage/DEBIAN/control" <<TEXT
Package: cutrace
Version: $version
Architecture: $architecture
Maintainer: The cutrace project
Installed-Size: $(du -sk "$tree" | cut -f 1)
Depends: libc6 (>= 2.28)
Suggests: gdb
Section: devel
Priority: optional
Description: tracer that says why CUDA calls are slow
 It times the CUDA calls of an unmodified program, counts its live
 allocations, and names the GPU work that a slow call waited for.
TEXT
  dpkg-deb --root-owner-group -Zgzip --build "$stage" build-portable/package.deb >/dev/null
  mv build-portable/package.deb "dist/cutrace_${version}_$architecture.deb"
  say "made dist/cutrace_${version}_$architecture.deb"
else
  say "made no .deb, since there is no dpkg-deb here"
fi
