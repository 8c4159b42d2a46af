// Launches on a thread that has no Python frames while its caller waits, as PyTorch's engine does.
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <thread>

namespace {

sem_t asked, done;
int launches;
void (*hook)();

}  // namespace

extern "C" void start_engine(CUcontext context, CUfunction kernel, CUstream stream,
                             void** parameters) {
  sem_init(&asked, 0, 0);
  sem_init(&done, 0, 0);
  std::thread([=] {
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    cuCtxSetCurrent(context);
    while (sem_wait(&asked) == 0) {
      for (int i = 0; i < launches; ++i) {
        cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, nullptr);
      }
      if (hook != nullptr) hook();
      sem_post(&done);
      usleep(1);  // a real engine's caller takes so long that the engine always goes to sleep
    }
  }).detach();
}

extern "C" void run_pass(int count, void (*then)()) {
  launches = count;
  hook = then;
  sem_post(&asked);
  sem_wait(&done);
}
