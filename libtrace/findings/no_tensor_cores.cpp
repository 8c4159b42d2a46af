// `no-tensor-cores`: matrix products run in plain FP32, on a card that has tensor cores.
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {
namespace {

// A product that takes less than this gains nothing from them.
constexpr uint64_t least_product_ns = 15'000;

// By the names that cuBLAS, cuDNN and CUTLASS give their kernels.
bool is_plain_product(std::string_view name) {
  const auto has = [&](std::string_view word) { return name.find(word) != name.npos; };
  return (has("sgemm") || has("scudnn") || has("gemm_f32f32_f32f32") ||
          has("gemm_indexed_f32f32_f32f32")) &&
         !has("tf32") && !has("tensorop");
}

// From NVIDIA's peak rates. Only the data centre's cards have several times FP32's rate for TF32.
double speed_up_on(const DeviceBlock& card) {
  const bool is_large =
      card.compute_major >= 8 && card.compute_major <= 10 && card.compute_minor == 0;
  return is_large ? 6 : 2;
}

}  // namespace

std::vector<Detection> find_no_tensor_cores(const Inquiry& inquiry) {
  const Capture& capture = inquiry.facts.capture;
  const Device* card = capture.device(inquiry.device);
  if (card == nullptr || card->block.compute_major < 7) return {};
  std::set<Ref> products;
  for (const auto& [ref, work] : capture.works) {
    if (work.kind == WorkKind::kernel && is_plain_product(work.name)) products.insert(ref);
  }
  const Selector multiplies = [products](const Moment& moment) {
    return products.contains(moment.work);
  };
  const std::vector<PlaceTime> places = inquiry.places(multiplies);
  if (places.empty()) return {};
  const double speed_up = speed_up_on(card->block);
  Detection finding = finding_at(inquiry, "no-tensor-cores", places, [=](const Moment& moment) {
    return multiplies(moment) ? 1 - 1 / speed_up : 0;
  });
  finding.fix.least_work_ns = least_product_ns;
  finding.claims.rows = multiplies;
  finding.figures = {{"speed_up", speed_up},
                     {"compute_major", static_cast<uint64_t>(card->block.compute_major)}};
  return {finding};
}

}  // namespace cutrace
