# shellcheck shell=bash disable=SC2154
# Builds the library with conda-forge's compiler against glibc 2.28. Source it after setup.sh.
case $(uname -m) in
  x86_64) platform=linux-64 ;;
  *) platform=linux-$(uname -m) ;;
esac
conda_install portable "gxx_impl_$platform=13" "sysroot_$platform=2.28" patchelf ||
  die "could not install the compiler"
CXX=$deps/portable/bin/$(uname -m)-conda-linux-gnu-g++ build_in build-portable \
  -Dbuildtype=release -Dcommand=disabled -Dworkloads=disabled -Dtests=disabled
# That compiler points each library at its own folder.
"$deps/portable/bin/patchelf" --remove-rpath build-portable/libcutrace.so
say "built build-portable/libcutrace.so"
