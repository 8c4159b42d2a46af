#include "record/placement.hpp"

namespace cutrace {

void place_on(ThreadRecorder& thread, DeviceId device) {
  thread.call.is_elsewhere = device != thread.process().devices.current();
  thread.call.device = device;
  thread.call.has_device = true;
}

void place_among_devices(ThreadRecorder& thread, uint64_t stream, bool launches) {
  Devices& devices = thread.process().devices;
  if (stream <= per_thread_stream) {
    // Each device has its own. The first one's keep the handles that they had while it was alone.
    if (thread.call.stream_handle == 0) return;
    thread.call.stream_handle += static_cast<uint64_t>(thread.device() ^ devices.first()) << 56;
  } else if (const DeviceId device = devices.streams.of(stream); device != no_device || !launches) {
    place_on(thread, device);
  } else {
    // It was made unseen, but a launch must be in a stream of the current device.
    devices.streams.set(stream, thread.device());
  }
}

// An event is on the device of the stream that it was last recorded in.
void place_by_event(ThreadRecorder& thread, Effect effect, uint64_t event, uint64_t stream) {
  Devices& devices = thread.process().devices;
  if (devices.are_several() &&
      (effect == Effect::record_event || effect == Effect::wait_for_event)) {
    place_among_devices(thread, stream, false);
  }
  if (effect == Effect::record_event) return devices.events.set(event, thread.device());
  if (!devices.are_several()) return;
  if (effect == Effect::wait_for_event)
    return devices.link(thread.device(), devices.events.of(event));
  place_on(thread, devices.events.of(event));
  if (thread.call.device != no_device) thread.call.drains = Drains::device;
}

}  // namespace cutrace
