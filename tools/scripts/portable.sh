# shellcheck shell=bash disable=SC2154
# Builds with conda-forge's compiler and libraries, against glibc 2.28. Source it after setup.sh.
case $(uname -m) in
  x86_64) platform=linux-64 ;;
  *) platform=linux-$(uname -m) ;;
esac
release=$deps/release
conda_install release "gxx_impl_$platform=13" "sysroot_$platform=2.28" patchelf 'spdlog>=1.12' fmt \
  cli11 nlohmann_json elfutils libsqlite libmicrohttpd zlib libutf8proc liblzma-devel ||
  die "could not install the compiler and libraries"
export PKG_CONFIG_PATH=$release/lib/pkgconfig:$release/share/pkgconfig
CXX=$release/bin/$(uname -m)-conda-linux-gnu-g++ configure build-portable -Dwheel=false \
  -Dbuildtype=debugoptimized -Ddebug=false -Dprefix=/usr -Dlibdir=lib -Dworkloads=disabled \
  -Dtests=disabled -D{command,libdw,sqlite,http}=enabled \
  "-Dcpp_link_args=-static-libstdc++ -static-libgcc"
ninja -C build-portable libcutrace.so
# That compiler points each library at its own folder.
"$release/bin/patchelf" --remove-rpath build-portable/libcutrace.so
say "built build-portable/libcutrace.so"
