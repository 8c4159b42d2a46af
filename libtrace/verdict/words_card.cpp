// What the findings say that are about the card itself.
#include "verdict/wording.hpp"

namespace cutrace {

Words word_throttled(const Wording& w) {
  const std::string clock = w.gpu("The GPU") + " ran at " + w.count("sm_mhz") + " MHz of its " +
                            w.count("max_sm_mhz") + ". ";
  const auto how_long = [&](std::string_view figure) {
    return " held it down for " + format_share(w.number<double>(figure), 1.0) + " of the time";
  };
  if (w.has("heat_share")) {
    return {clock + "Heat or the hardware's brake" + how_long("heat_share") +
                (w.has("celsius") ? ", at " + w.count("celsius") + " C." : "."),
            "Have its cooling and power supply checked, or run on another card."};
  }
  return {clock + "Its power limit" +
              (w.has("limit_watts") ? " of " + w.count("limit_watts") + " W" : "") +
              how_long("power_share") + '.',
          w.has("default_limit_watts")
              ? "Ask for the limit to be put back to its default, " +
                    w.count("default_limit_watts") + " W."
              : "Use a smaller type, which takes less power, or a card with a higher limit."};
}

Words word_shared_gpu(const Wording& w) {
  return {
      w.count("other_processes", "other process", "other processes") + " had " + w.gpu() +
          " for at least " + format_share(w.number<double>("others_share"), 1.0) +
          " of the time. This program's kernels seem longer, since their times include those "
          "turns.",
      "Give it a card of its own, with CUDA_VISIBLE_DEVICES. nvidia-smi lists the others. If they "
      "are your job's, run them under MPS."};
}

}  // namespace cutrace
