# A folder of its own, because a second major has the same library name.
double_runtime_12 = shared_library('cudart', link_whole: double_static_runtime, soversion: '12',
                                   link_args: '-Wl,--default-symver', kwargs: double_options)
