// One rank of a job. Its arguments are its rank, the number of ranks and a file that they share.
// In each scenario it is the last rank that does something wrong.
#include <nccl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "tests/programs/scenario.hpp"

namespace {

constexpr size_t floats = 1 << 16;

// The longest that a rank waits for input, in seconds.
int patience() {
  const char* seconds = std::getenv("SCENARIO_PATIENCE");
  return seconds != nullptr ? std::atoi(seconds) : 10;
}

class Rank {
 public:
  // An abort ends a kernel that hangs. It also drops what is yet to be sent, which hangs the peers.
  explicit Rank(const Arguments& arguments, ncclResult_t (*end)(ncclComm_t) = ncclCommAbort)
      : end_(end) {
    alarm(3 * static_cast<unsigned>(patience()));
    const int rank = std::stoi(arguments.at(0)), ranks = std::stoi(arguments.at(1));
    is_last = rank == ranks - 1;
    warm_up();
    stream = new_stream();
    buffer = device_memory(4 * floats);
    OK(ncclCommInitRank(&comm, ranks, shared_id(rank, arguments.at(2)), rank));
  }
  ~Rank() { OK(end_(comm)); }
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;

  [[gnu::noinline]] void reduce_gradients() const {
    OK(ncclAllReduce(buffer, buffer, floats, ncclFloat, ncclSum, comm, stream));  // gradients
  }
  [[gnu::noinline]] void reduce_metrics() const {
    OK(ncclAllReduce(buffer, buffer, floats, ncclFloat, ncclMax, comm, stream));  // metrics
  }
  [[gnu::noinline]] void spread() const {
    OK(ncclBroadcast(buffer, buffer, floats, ncclFloat, 0, comm, stream));  // spreads
  }
  void steps(int count, uint64_t kernel_ns = millisecond) const {
    for (int step = 0; step < count; ++step) {
      launch(Kernel::spin, kernel_ns, stream);
      reduce_gradients();
      OK(cudaStreamSynchronize(stream));
    }
  }

  bool is_last = false;
  cudaStream_t stream = nullptr;
  void* buffer = nullptr;
  ncclComm_t comm = nullptr;

 private:
  static ncclUniqueId shared_id(int rank, const std::string& path) {
    ncclUniqueId id{};
    if (rank == 0) {
      OK(ncclGetUniqueId(&id));
      std::ofstream(path + ".new").write(id.internal, sizeof id);
      OK(std::rename((path + ".new").c_str(), path.c_str()));
    }
    while (!std::ifstream(path).read(id.internal, sizeof id)) usleep(1000);
    return id;
  }

  ncclResult_t (*end_)(ncclComm_t);
};

void say_ready() {
  std::puts("ready");
  std::fflush(stdout);
}

void wait_for_input() {
  say_ready();
  pollfd input{STDIN_FILENO, POLLIN, 0};
  poll(&input, 1, 1000 * patience());
}

[[gnu::noinline]] void load_batch(useconds_t us) {
  OK(usleep(us));  // loads
}

}  // namespace

SCENARIO(even) { Rank(arguments, ncclCommDestroy).steps(40); }

SCENARIO(sleeps_in_loader) {
  const Rank rank(arguments, ncclCommDestroy);
  for (int step = 0; step < 40; ++step) {
    if (rank.is_last) load_batch(30'000);
    rank.steps(1);
  }
}

SCENARIO(longer_kernel) {
  const Rank rank(arguments, ncclCommDestroy);
  rank.steps(40, (rank.is_last ? 31 : 1) * millisecond);
  if (rank.is_last) load_batch(1'500'000);  // for which no one waits
}

// A further argument is the kernel's length, in milliseconds.
SCENARIO(host_and_gpu_take_turns) {
  const Rank rank(arguments, ncclCommDestroy);
  for (int step = 0; step < 40; ++step) {
    load_batch(15'000);
    rank.steps(1, std::stoul(arguments.at(3)) * millisecond);
  }
}

SCENARIO(all_have_joined) {
  const Rank rank(arguments);
  rank.steps(10);
  wait_for_input();
}

SCENARIO(stuck_in_read) {
  const Rank rank(arguments);
  rank.steps(10);
  if (!rank.is_last) {
    rank.reduce_gradients();
    return wait_for_input();
  }
  say_ready();
  char letter = 0;
  EXPECT(0, static_cast<int>(read(STDIN_FILENO, &letter, 1)));  // reads
}

SCENARIO(dies) {
  const Rank rank(arguments);
  rank.steps(10);
  if (rank.is_last) {
    usleep(200'000);  // for its last step's data to be sent
    say_ready();
    std::raise(SIGKILL);
  }
  rank.reduce_gradients();
  wait_for_input();
}

SCENARIO(skips_one) {
  const Rank rank(arguments);
  rank.steps(5);
  for (int round = 0; round < 2; ++round) {
    if (round == 0 || !rank.is_last) rank.reduce_metrics();
  }
  rank.steps(4);
  rank.reduce_gradients();
  if (!rank.is_last) return wait_for_input();
  OK(cudaStreamSynchronize(rank.stream));
  say_ready();
}

SCENARIO(calls_another) {
  const Rank rank(arguments);
  rank.steps(1);
  // NCCL connects the ranks at the first call of each kind, which all must make.
  rank.spread();
  rank.steps(8);
  rank.is_last ? rank.spread() : rank.reduce_gradients();
  wait_for_input();
}
