// What the findings say that are about the end of a run.
#include "analysis/gpu_fault.hpp"
#include "analysis/out_of_memory.hpp"
#include "verdict/wording.hpp"

namespace cutrace {
namespace {

std::string line_text(const Wording& w, StackRef stack) {
  const std::string& site = w.analysis.locator.at(stack).text;
  return site.empty() ? "an unknown line" : cut_site(site, 40);
}

std::string request_sentence(const Wording& w, const OutOfMemory& found) {
  const OutOfMemoryBlock& block = found.block;
  const std::string who = block.failed.call != 0 ? w.call() : "PyTorch";
  std::string text = who + " could not get " +
                     (block.wanted_bytes != 0 ? format_bytes(block.wanted_bytes) : "memory") +
                     w.gpu_after("on");
  if (found.knows_gpu()) {
    text += ", with " + format_bytes(block.free_bytes) + " of " + format_bytes(block.total_bytes) +
            " free";
  }
  return text + (found.met_limit() ? ", so it met a limit such as a memory fraction." : ".");
}

std::string shortage_sentence(const Wording& w, const OutOfMemory& found) {
  if (const std::optional<Growth>& leak = found.leak) {
    return "It is a leak" +
           (leak->held && leak->held != Held::tensor
                ? ": " + line_text(w, leak->where.stack) + " kept " +
                      format_count(leak->live.count) + ' ' + std::string(plural_of(*leak->held))
                : "") +
           '.';
  }
  if (found.cause == Shortage::fragmentation) {
    return "It is fragmentation: the cache has room, but in smaller pieces.";
  }
  if (found.cause == Shortage::neighbour) return "Another process has the memory.";
  const bool exceeds_gpu = found.knows_gpu() && found.block.wanted_bytes > found.block.total_bytes;
  return exceeds_gpu ? "That is too large for the whole GPU." : "The work is too large.";
}

// A row for each of the largest holders.
Lines holder_lines(const Wording& w, const OutOfMemory& found) {
  constexpr size_t most_lines = 3;
  std::vector<std::pair<uint64_t, std::string>> parts;
  uint64_t rest_bytes = 0;
  for (const HolderRow& row : found.holders) {
    if (parts.size() == most_lines || row.stack == 0) {
      rest_bytes += row.held.bytes;
      continue;
    }
    parts.emplace_back(
        row.held.bytes,
        (row.are_tensors ? counted(row.held.count, "tensor", "tensors")
                         : counted(row.held.count, "allocation", "allocations")) +
            " from " + line_text(w, row.stack) +
            (row.bytes_a_step ? ", growing by " + format_bytes(*row.bytes_a_step) + " a step"
             : row.grows      ? ", growing"
                              : ""));
  }
  parts.emplace_back(rest_bytes, "from other lines");
  parts.emplace_back(found.unused_cache_bytes(), "unused in PyTorch's cache");
  parts.emplace_back(found.elsewhere_bytes(), "in other processes, and CUDA's own");
  Lines lines;
  for (const auto& [bytes, text] : parts) {
    const std::string size = format_bytes(bytes);
    if (bytes > 0)
      lines.push_back(std::string(minus(9, size.size()), ' ').append(size + "  ").append(text));
  }
  return lines;
}

std::string shortage_advice(const Wording& w, const OutOfMemory& found) {
  if (const std::optional<Growth>& leak = found.leak) {
    return leak_advice(leak->held ? plural_of(*leak->held) : "");
  }
  if (found.cause == Shortage::fragmentation) {
    return "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
  }
  if (found.cause == Shortage::neighbour) {
    return "Find it with nvidia-smi, or choose another GPU with CUDA_VISIBLE_DEVICES.";
  }
  if (found.knows_gpu() && found.block.wanted_bytes > found.block.total_bytes) {
    return "Check how the size is worked out, or do the work in pieces.";
  }
  return w.advice(
      "Do the work in smaller pieces, or free what is not needed yet.",
      {{Framework::pytorch, "Use a smaller batch, lower precision or activation checkpointing."}});
}

std::string_view fault_text(int code) {
  switch (code) {
    case illegal_address_error:
      return "used an illegal address";
    case 702:
      return "ran for longer than the display's watchdog allows";
    case 710:
      return "failed an assert";
    case 715:
      return "ran an illegal instruction";
    case 716:
      return "used a misaligned address";
    default:
      return "failed";
  }
}

// compute-sanitizer matches parts of mangled names, which hold each plain name as it is.
std::string sanitizer_command(const Wording& w, const GpuFault& fault) {
  constexpr size_t most_filters = 8;
  const Capture& capture = w.analysis.capture;
  std::set<std::string> names;
  bool knows_all = fault.has_all_suspects;
  const auto add = [&](const Work& kernel) {
    const std::string name = base_name(kernel.name);
    knows_all &= !name.empty() && kernel.symbol.find(name) != std::string_view::npos &&
                 name.find(',') == name.npos && !name.starts_with("0x");
    names.insert(name);
  };
  for (const Suspect& suspect : fault.suspects) {
    const Work& work = capture.work(suspect.work);
    if (work.kind != WorkKind::graph || work.members.empty()) add(work);
    for (const GraphMember& member : work.members) add(capture.work(member.kernel));
  }
  // Inside the cache, a tensor's neighbour is a valid address.
  std::string command =
      capture.rows<TensorCacheBlock>().empty() ? "" : "PYTORCH_NO_CUDA_MEMORY_CACHING=1 ";
  command += "compute-sanitizer";
  for (const std::string& name : names) {
    if (knows_all && names.size() <= most_filters)
      command += " --kernel-name kns=" + shell_word(name);
  }
  for (const std::string_view word : capture.command_words) command += ' ' + shell_word(word);
  return capture.command_words.empty() ? command + " YOUR_COMMAND" : command;
}

Lines suspect_lines(const Wording& w, const GpuFault& fault) {
  constexpr size_t most_lines = 4;
  if (fault.suspects.size() < 2) return {};
  Lines lines;
  for (const Suspect& suspect : fault.suspects) {
    if (lines.size() == most_lines - 1 && fault.suspects.size() > most_lines) {
      lines.push_back("and " + format_count(fault.suspects.size() - lines.size()) +
                      " more: cutrace report --table suspects");
      break;
    }
    lines.push_back(format_count(suspect.count) + " x " + w.analysis.describe(suspect.work, 44) +
                    " at " + line_text(w, suspect.where.stack));
  }
  return lines;
}

}  // namespace

Words word_out_of_memory(const Wording& w) {
  const std::optional<OutOfMemory> found = out_of_memory(w.analysis);
  if (!found) return {};
  return {request_sentence(w, *found) + ' ' + shortage_sentence(w, *found),
          shortage_advice(w, *found), holder_lines(w, *found)};
}

Words word_gpu_fault(const Wording& w) {
  const std::optional<GpuFault> fault = gpu_fault(w.analysis);
  if (!fault) return {};
  const std::string what = ' ' + std::string(fault_text(fault->block.code)) + w.gpu_after("on") +
                           " (" + printable(w.analysis.capture.text(fault->block.name)) + ").";
  const std::string launches =
      w.count("launches", "launch is", "launches are") + " not known to have finished";
  std::string summary;
  if (fault->suspects.size() == 1) {
    summary = "The " + w.culprit() + what;
  } else if (fault->suspects.empty()) {
    summary = "A kernel" + what + " The capture does not hold its launch.";
  } else {
    summary = "A kernel" + what + ' ' + launches +
              (fault->likeliest() != nullptr ? ", and only the first here had never run to its end."
                                             : ".");
  }
  if (w.found.site.stack != fault->block.failed.stack || w.found.site.stack == 0) {
    summary += ' ' + w.call() + " only returned the error.";
  }
  return {summary, "To find the line in the kernel, build it with -lineinfo and run:",
          suspect_lines(w, *fault), sanitizer_command(w, *fault)};
}

}  // namespace cutrace
