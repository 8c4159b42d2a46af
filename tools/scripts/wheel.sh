# shellcheck shell=bash disable=SC2154
# Makes the wheel, out of what the tarball was built from. Source it after package.sh.
conda_install python python=3.12 pip wheel meson-python auditwheel patchelf ||
  die "could not install the tools that make a wheel"
work=$PWD/build-portable/wheel
rm -rf "$work"
in_python() { PATH=$deps/python/bin:$PATH "$deps/python/bin/python" -m "$@" >&2; }

# The build folder keeps the Meson that set it up.
MESON=$(command -v meson) NINJA=$(command -v ninja) in_python pip wheel --quiet --no-deps --no-index \
  --no-build-isolation --config-settings build-dir=build-portable --wheel-dir "$work/built" .
in_python wheel unpack --dest "$work" "$work"/built/*.whl
unpacked=$work/cutrace-$version
cp -r "$tree/share/doc/cutrace/licences" "$unpacked/cutrace/"
cp LICENSE "$unpacked/cutrace/licences/cutrace"
strip --strip-unneeded "$unpacked"/cutrace/{bin/cutrace,lib/libcutrace.so}
"$release/bin/patchelf" --remove-rpath "$unpacked"/cutrace/{bin/cutrace,lib/libcutrace.so}
in_python wheel pack --dest-dir "$work" "$unpacked"

# auditwheel checks the symbols' versions, and copies the command's libraries in.
LD_LIBRARY_PATH=$release/lib in_python auditwheel repair --plat "manylinux_2_28_$(uname -m)" --only-plat \
  --wheel-dir "$work/checked" "$work"/*.whl 2>"$work/log" || die "$(cat "$work/log")"
# Nothing in it is an extension module, so it suits every Python.
in_python wheel tags --remove --python-tag py3 --abi-tag none "$work"/checked/*.whl 2>/dev/null
rm -f dist/*.whl
mv "$work"/checked/*.whl dist/
say "made $(echo dist/*.whl)"
