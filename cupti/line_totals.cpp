#include "cupti/line_totals.hpp"

#include <filesystem>

namespace cutrace {

void LineTotals::module_loaded(std::string_view cubin) {
  constexpr size_t most_bytes = size_t{1} << 30;
  if (cubin.find(".debug_line") == cubin.npos) return;
  const CUpti_GetCubinCrcParams asked{CUpti_GetCubinCrcParamsSize, cubin.size(), cubin.data(), 0};
  const uint64_t crc = call("cuptiGetCubinCrc", asked).cubinCrc;
  const std::lock_guard lock(mutex_);
  if (kept_bytes_ < most_bytes && cubins_.try_emplace(crc, cubin).second)
    kept_bytes_ += cubin.size();
}

LineTotals::Function& LineTotals::function_of(const InstructionSamples& instruction) {
  const auto [known, is_new] = functions_.try_emplace({instruction.cubin, instruction.function});
  if (!is_new) return known->second;
  const Ref work = process_.works.named(WorkKind::kernel, instruction.function);
  if (kernels_.is_found_in(std::string(process_.works.name_of(work)))) known->second.work = work;
  return known->second;
}

std::pair<Ref, uint64_t> LineTotals::line_of(const InstructionSamples& instruction) {
  CUpti_GetSassToSourceCorrelationParams place{};
  place.size = CUpti_GetSassToSourceCorrelationParamsSize;
  place.functionName = instruction.function;
  place.pcOffset = instruction.offset;
  if (const std::lock_guard lock(mutex_); cubins_.contains(instruction.cubin)) {
    place.cubin = cubins_[instruction.cubin].data();
    place.cubinSize = cubins_[instruction.cubin].size();
  }
  if (place.cubin != nullptr) try_call("cuptiGetSassToSourceCorrelation", place);
  const std::unique_ptr<char, void (*)(void*)> name(place.fileName, free),
      folder(place.dirName, free);
  if (name == nullptr || place.lineNumber == 0) return {0, instruction.offset};
  const auto path = std::filesystem::path(folder != nullptr ? folder.get() : "") / name.get();
  const Ref file = process_.writer.intern_if_room(path.lexically_normal().native(), Need::detail);
  return {file, file != 0 ? place.lineNumber : instruction.offset};
}

KernelLineBlock* LineTotals::block_of(Ref work, const InstructionSamples& instruction) {
  const std::pair<Ref, uint64_t> place = line_of(instruction);
  const std::tuple key(work, place.first, place.second);
  if (const auto known = blocks_.find(key); known != blocks_.end()) return known->second;
  if (blocks_.size() == KernelLineBlock::most) return nullptr;
  auto* block = process_.account.append<KernelLineBlock>(Need::detail, [&](KernelLineBlock& fresh) {
    std::tie(fresh.work, fresh.file, fresh.line) = key;
  });
  if (block != nullptr) blocks_.emplace(key, block);
  return block;
}

bool LineTotals::add(const InstructionSamples& instruction) {
  Function& function = function_of(instruction);
  if (function.work == 0) return true;
  const auto [known, is_new] = function.by_offset.try_emplace(instruction.offset);
  if (is_new) known->second = block_of(function.work, instruction);
  if (known->second == nullptr) return false;
  for (size_t i = 0; i < instruction.samples.size(); ++i) {
    cutrace::add(known->second->samples[i], instruction.samples[i]);
  }
  return true;
}

}  // namespace cutrace
