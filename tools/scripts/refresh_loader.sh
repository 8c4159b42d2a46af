#!/bin/sh
# After a system install, lets the dynamic linker find libcutrace.so by its bare name.
if [ -z "${DESTDIR:-}" ] && [ "$(id -u)" = 0 ]; then
  PATH=$PATH:/sbin ldconfig || echo 'run ldconfig, so that LD_PRELOAD=libcutrace.so works' >&2
fi
