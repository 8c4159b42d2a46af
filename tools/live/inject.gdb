# Loads libcutrace.so into a process, and asks it for a window. debugger.cpp fills in each @NAME@,
# and reads the lines that begin with "cutrace:". After an error, gdb detaches by itself.
set language c
set unwindonsignal on

# cuda-gdb that finds the driver calls into it wherever the process stands, and takes the GPU for
# itself. So the debugger is left to find no file, and is then given the C library alone.
set sysroot /proc/nowhere
cd /proc
attach @PID@
@SYMBOLS@
handle all nostop noprint pass
handle SIGINT nostop noprint pass

# A thread that is about to sleep holds neither the allocator's lock nor the dynamic linker's. The
# CUDA driver has one that polls several times a second. If none comes, SIGURG ends the wait.
break *poll
break *ppoll
break *select
break *epoll_wait
break *nanosleep
break *clock_nanosleep
handle SIGURG stop pass
echo cutrace:waiting\n
continue
echo cutrace:stopped\n
handle SIGURG nostop noprint
delete

set $safe = $pc == &poll || $pc == &ppoll || $pc == &select || $pc == &epoll_wait
if $safe || $pc == &nanosleep || $pc == &clock_nanosleep
  set $errno = ((int* (*)(void)) __errno_location)()
  set $saved_errno = *$errno
  set $library = ((void* (*)(const char*, int)) dlopen)(@LIBRARY@, 2)
  set $entry = $library ? ((void* (*)(void*, const char*)) dlsym)($library, "cutrace_attach") : 0
  if $entry
    set $answer = ((int (*)(long, long, long, char*, char*, int)) $entry)(@ARGUMENTS@)
    printf "cutrace:answer %d\n", $answer
  else
    printf "cutrace:unloadable %s\n", ((char* (*)(void)) dlerror)()
  end
  set *$errno = $saved_errno
else
  echo cutrace:unsafe\n
end
detach
