#include "tools/common/kernel_lines.hpp"

#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

std::vector<std::string> notes_on(const Capture& capture, const std::vector<KernelLine>& lines) {
  std::vector<std::string> notes;
  for (const KernelSamplingBlock& sampling : capture.rows<KernelSamplingBlock>()) {
    if (sampling.problem != 0) {
      notes.push_back((lines.empty() ? "No kernel was sampled: " : "Samples may be missing: ") +
                      printable(capture.text(sampling.problem, 512)) + '.');
    }
    if (sampling.lost > 0)
      notes.push_back("Samples that were lost: " + format_count(sampling.lost) + '.');
  }
  // A kernel that has lines can still have a few instructions without.
  if (std::ranges::any_of(lines, [](const KernelLine& line) {
        return line.file.empty() && line.samples > line.kernel_samples / 50;
      })) {
    notes.emplace_back(
        "An offset such as +0x1a0 has no source line. To get lines, give nvcc or NVRTC -lineinfo, "
        "and "
        "for Triton unset TRITON_DISABLE_LINE_INFO. NVIDIA's own libraries have none.");
  }
  return notes;
}

Table line_rows(const Analysis& analysis, const View& view) {
  using Row = const KernelLine&;
  const Capture& capture = analysis.capture;
  const std::vector<KernelLine> lines = kernel_lines(capture);
  TableOf table(lines, view);
  table.add({Type::work, "name", "kernel"}, [&](Row row) { return capture.work(row.work).name; });
  table.add({Type::text, "site", "line"}, &KernelLine::site);
  table.add({Type::prose, "file"}, [](Row row) { return or_null(row.file); });
  table.add({Type::id, "line"}, [](Row row) { return known_if(!row.file.empty(), row.line); });
  table.add({Type::id, "offset"}, [](Row row) { return known_if(row.file.empty(), row.line); });
  table.add({Type::count, "samples", "samples"}, &KernelLine::samples);
  table.add({Type::share, "share", "of its kernel"},
            [](Row row) { return share_of(row.samples, row.kernel_samples); });
  table.add({Type::text, "stall"}, [](Row row) { return stall_reasons[row.top_reason()].name; });
  table.add({Type::prose, "reason", "mostly"},
            [](Row row) { return stall_reasons[row.top_reason()].words; });
  table.add({Type::share, "reason_share", "for"},
            [](Row row) { return share_of(row.by_reason[row.top_reason()], row.samples); });
  table.add({Type::nested, "stalls"}, [](Row row) {
    Json all = Json::object();
    for (size_t i = 0; i < row.by_reason.size(); ++i) {
      if (row.by_reason[i] > 0) all[std::string(stall_reasons[i].name)] = row.by_reason[i];
    }
    return all;
  });
  table.notes = notes_on(capture, lines);
  return table;
}

// Each hot kernel, and under it its hot lines with their source.
Lines lines_text(const Analysis& analysis, const View& view) {
  constexpr size_t most_kernels = 8, most_lines = 5;
  const Style& style = view.style;
  const std::vector<KernelLine> lines = kernel_lines(analysis.capture);
  SourceFiles sources(analysis.capture);
  uint64_t all_samples = 0;
  for (const KernelLine& line : lines) all_samples += line.samples;
  Lines text;
  size_t kernels = 0, in_kernel = 0, left_out = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const KernelLine& line = lines[i];
    const bool begins_kernel = i == 0 || lines[i - 1].work != line.work;
    kernels += begins_kernel ? 1 : 0;
    in_kernel = begins_kernel ? 1 : in_kernel + 1;
    if (kernels > most_kernels || in_kernel > most_lines ||
        (!begins_kernel && line.samples < line.kernel_samples / 100)) {
      ++left_out;
      continue;
    }
    if (begins_kernel && i > 0) text.emplace_back();
    if (begins_kernel) {
      text.push_back(
          emphasised(analysis.names.of(analysis.capture.work(line.work).name, style.width - 24) +
                         ": " + format_share(line.kernel_samples, all_samples) + " of the samples",
                     style));
    }
    const size_t reason = line.top_reason();
    const std::string share = format_share(line.samples, line.kernel_samples);
    Lines said = wrap(printable(line.site()) + ": " + std::string(stall_reasons[reason].words) +
                          " (" + format_share(line.by_reason[reason], line.samples) + ')',
                      style, 9);
    said.front().replace(minus(7, share.size()), share.size(), share);
    append(text, said);
    if (const std::string* source = sources.line(line.file, line.line);
        source != nullptr && !source->empty()) {
      text.push_back(
          std::string(11, ' ') +
          cut_to(printable(source->substr(source->find_first_not_of(' ') % source->size())),
                 style.width - 11));
    }
  }
  if (left_out > 0)
    text.push_back("... and " + format_count(left_out) + " more: --format csv, or the page");
  for (const std::string& note : notes_on(analysis.capture, lines)) append(text, wrap(note, style));
  return text;
}

}  // namespace

const TableKind kernel_lines_table{.name = "kernel-lines",
                                   .title = "Inside kernels",
                                   .key = "kernel_lines",
                                   .rows = line_rows,
                                   .if_empty = "No kernel was sampled; use cutrace lines.",
                                   .is_of_whole_run = true,
                                   .text = lines_text};

}  // namespace cutrace
