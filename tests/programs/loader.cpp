// A program that is linked to no CUDA library, and finds what it needs as it runs.
#include <dlfcn.h>
#include <unistd.h>

#include <thread>

#include "tests/programs/scenario.hpp"

// local|global PLUGIN...: the nth plugin works n times. Prints the calls that each runtime served.
SCENARIO(plugins) {
  std::vector<void*> plugins;
  for (size_t i = 1; i < arguments.size(); ++i) {
    plugins.push_back(dlopen(arguments[i].c_str(),
                             RTLD_NOW | (arguments[0] == "global" ? RTLD_GLOBAL : RTLD_LOCAL)));
    EXPECT(1, plugins.back() != nullptr);
  }
  int times = 0;
  for (void* plugin : plugins)
    reinterpret_cast<void (*)(int)>(dlsym(plugin, "plugin_work"))(++times);
  for (void* plugin : plugins) {
    if (void* served = dlsym(plugin, "double_calls_served"))
      std::printf("served %d\n", reinterpret_cast<int (*)()>(served)());
  }
}

// Asks for CUDA in each way that a program might, and prints the answers.
SCENARIO(probe) {
  for (void* handle :
       {RTLD_DEFAULT, RTLD_NEXT, dlopen(nullptr, RTLD_LAZY), dlopen("libc.so.6", RTLD_LAZY)}) {
    for (const char* name :
         {"cuInit", "cuGetProcAddress_v2", "cuMemAlloc_v2", "cudaFree", "__cudaLaunchKernel",
          "cuptiSubscribe", "cuNoSuchCall", "cuserid", "puts"}) {
      dlerror();
      const bool found = dlsym(handle, name) != nullptr;
      std::printf("%s: %s, %s\n", name, found ? "found" : "missing",
                  dlerror() != nullptr ? "error" : "no error");
    }
  }
}

// PLUGIN: one thread starts the driver, while another is in a constructor that will call CUDA.
SCENARIO(start_beside_constructor) {
  auto* init =
      reinterpret_cast<int (*)(unsigned)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"));
  setenv("PLUGIN_DELAY", "1", 1);
  std::thread starter([init] {
    usleep(20'000);
    OK(init(0));
  });
  EXPECT(1, dlopen(arguments.at(0).c_str(), RTLD_NOW) != nullptr);
  starter.join();
}

// PLUGIN...: loads, uses and unloads each in turn, three times over. Prints the calls that its
// runtime served, and whether a runtime is still loaded afterwards.
SCENARIO(unload_plugins) {
  for (int round = 0; round < 3; ++round) {
    for (const std::string& path : arguments) {
      void* plugin = dlopen(path.c_str(), RTLD_NOW);
      EXPECT(1, plugin != nullptr);
      reinterpret_cast<void (*)(int)>(dlsym(plugin, "plugin_work"))(1);
      std::printf("served %d\n",
                  reinterpret_cast<int (*)()>(dlsym(plugin, "double_calls_served"))());
      OK(dlclose(plugin));
      for (const char* runtime : {"libcudart.so.12", "libcudart.so.13"}) {
        if (dlopen(runtime, RTLD_NOW | RTLD_NOLOAD) != nullptr) std::printf("%s stays\n", runtime);
      }
    }
  }
}

// PLUGIN: unloads it while its worker launches, so that its destructor waits for that thread.
SCENARIO(unload_beside_worker) {
  alarm(60);
  void* plugin = dlopen(arguments.at(0).c_str(), RTLD_NOW);
  EXPECT(1, plugin != nullptr);
  // The runtime's double needs the dynamic linker for its own first sync.
  OK(reinterpret_cast<int (*)(void*)>(dlsym(plugin, "cudaStreamSynchronize"))(nullptr));
  reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_start_worker"))();
  OK(dlclose(plugin));
}
