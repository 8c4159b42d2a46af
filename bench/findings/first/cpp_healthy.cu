// Programs that resemble slow ones, but have nothing to cure.
#include <atomic>
#include <future>
#include <thread>

#include "../support/program.cuh"

// case: sorting_behind_solver
// cause: none
void sorting_behind_solver(bool /*cured*/) {
  const std::vector<unsigned> arrivals = shuffled_ids(40'000);
  float* field = device_floats(cells);
  for (int step = 0; step < 70; ++step) {
    evolve<<<blocks, threads>>>(field, field, 30'000);
    std::vector<unsigned> schedule = arrivals;
    std::sort(schedule.begin(), schedule.end());
    publish(schedule[step]);
    CHECK(cudaDeviceSynchronize());
  }
}

// case: busy_bystander
// cause: none
void busy_bystander(bool /*cured*/) {
  float* field = device_floats(cells);
  std::atomic<bool> done = false;
  std::thread indexer([&done] {
    while (!done) publish(shuffled_ids(50'000).front());
  });
  for (int step = 0; step < 100; ++step) {
    evolve<<<blocks, threads>>>(field, field, 20'000);
    CHECK(cudaDeviceSynchronize());
  }
  done = true;
  indexer.join();
}

// case: quiet_server
// cause: none
void quiet_server(bool /*cured*/) {
  float* field = device_floats(cells);
  float* reply = pinned_floats(4096);
  std::vector<std::promise<int>> requests(40);
  std::vector<std::future<int>> inbox;
  inbox.reserve(requests.size());
  for (auto& request : requests) inbox.push_back(request.get_future());
  std::thread client([&requests] {
    std::mt19937 random(1);
    for (auto& request : requests) {
      std::this_thread::sleep_for(std::chrono::milliseconds(4 + random() % 30));
      request.set_value(7000);
    }
  });
  for (auto& request : inbox) {
    const int rounds = request.get();
    evolve<<<blocks, threads>>>(field, field, rounds);
    CHECK(cudaMemcpy(reply, field, 4096 * sizeof(float), cudaMemcpyDeviceToHost));
  }
  client.join();
}

// case: double_buffered
// cause: none
void double_buffered(bool /*cured*/) {
  const float* frames = pinned_floats(cells);
  float* buffers[] = {device_floats(cells), device_floats(cells)};
  cudaStream_t streams[2] = {};
  for (auto& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaDeviceSynchronize());
  for (int frame = 0; frame < 250; ++frame) {
    float* buffer = buffers[frame % 2];
    cudaStream_t stream = streams[frame % 2];
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemcpyAsync(buffer, frames, cells * sizeof(float), cudaMemcpyHostToDevice, stream));
    evolve<<<blocks, threads, 0, stream>>>(buffer, buffer, 8000);
  }
}

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"sorting_behind_solver", sorting_behind_solver},
                   {"busy_bystander", busy_bystander},
                   {"quiet_server", quiet_server},
                   {"double_buffered", double_buffered}});
}
