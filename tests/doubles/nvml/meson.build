# In a folder of its own, so that the other tests run as on a machine with no NVML.
double_nvml = shared_library('nvidia-ml', 'nvml.cpp', soversion: '1', kwargs: double_options)
