// From stacks to lines, on captures that are built here.
#include <gtest/gtest.h>

#include "analysis/line_requests.hpp"
#include "record/graph_lines.hpp"

namespace cutrace {
namespace {

TEST(GraphLines, GoOnlyToAGraphWithTheCapturedKernels) {
  GraphLines lines;
  for (const Ref kernel : {8U, 16U, 8U}) lines.captured(1, 1, {WorkKind::kernel, kernel, 24, 0});
  lines.captured(1, 1, {WorkKind::copy, 0, 24, 0});
  uint32_t launch = 0;
  const auto has_lines = [&](std::vector<Ref> kernels) {
    lines.instantiated(2, 1, std::move(kernels));
    lines.launched(2, ++launch);
    return lines.of_launch(launch) != nullptr;
  };
  EXPECT_TRUE(has_lines({16, 8, 8}));
  EXPECT_FALSE(has_lines({16, 8}));
  EXPECT_FALSE(has_lines({16, 8, 8, 32}));
  lines.captured(1, 1, {WorkKind::graph, 0, 24, 0});
  EXPECT_TRUE(has_lines({16, 8, 8, 32}));
}

TEST(ShortPaths, ShowAsMuchAsTellsFilesApart) {
  const std::map<std::string_view, std::string_view> expected{
      {"/app/main.cu", "main.cu"},
      {"/app/build/../main.cu", "main.cu"},
      {"./main.cu", "main.cu"},
      {"/app/a/gpu/step.cu", "a/gpu/step.cu"},
      {"/app/b/gpu/step.cu", "b/gpu/step.cu"},
      {"/app/cpu/step.cu", "cpu/step.cu"},
      {"/app/net/__init__.py", "net/__init__.py"},
      {"<string>", "<string>"},
      {"/", "/"},
      {"/usr/lib/python3.12/json/decoder.py", "json/decoder.py"},
      {"/usr/lib/python3/dist-packages/six.py", "six.py"},
      {"/app/six.py", "six.py"},
      {"/e/site-packages/timm/a_long_folder/another_one/x/layers.py",
       "timm/.../another_one/x/layers.py"},
      {"/e/site-packages/transformers/models/bert/tokenization.py",
       "transformers/.../bert/tokenization.py"},
      {"/e/site-packages/transformers/models/gpt2/tokenization.py",
       "transformers/.../gpt2/tokenization.py"},
  };
  std::set<std::string_view> files;
  for (const auto& [file, shown] : expected) files.insert(file);
  const ShortPaths paths(files);
  for (const auto& [file, shown] : expected) EXPECT_EQ(paths.of(file), shown);
}

class KeptLines : public testing::Test {
 protected:
  enum Module : Ref { app = 1, libc, cublas, torch };

  KeptLines() {
    capture.strings = std::make_unique<std::map<Ref, std::string>>();
    capture.sites.modules = {{app, {"/bin/app", ""}},
                             {libc, {"/lib/libc.so.6", ""}},
                             {cublas, {"/lib/libcublas.so.13", ""}},
                             {torch, {"/lib/libtorch_cpu.so", ""}}};
    capture.sites.lines = {
        {{app, 1},
         {{"memcpy", "/usr/include/bits/string_fortified.h", "", 29},
          {"fill", "/a/fill.cu", "", 7}}},
        {{app, 2}, {{"fill", "/b/fill.cu", "", 7}}},
        {{torch, 1}, {{"at::_ops::mm::call()", "", "aten::mm"}}},
        {{torch, 2}, {{"at::_ops::linear::call()", "", "aten::linear"}}},
        {{torch, 3}, {{"torch::autograd::generated::MmBackward0::apply(int)", "", ""}}},
        {{torch, 4}, {{"torch::autograd::generated::MmBackward0::apply_with_saved()", "", ""}}}};
  }

  StackRef stack_of(std::vector<NativeFrame> frames, uint64_t time_ns = 0) {
    const auto ref = static_cast<StackRef>(capture.sites.calls.size() + 1);
    capture.sites.stacks.add(ref, Stack{std::move(frames), {}});
    capture.sites.calls[ref].stack = ref;
    capture.sites.calls[ref].total_ns = time_ns;
    return ref;
  }

  Capture capture;
};

TEST_F(KeptLines, TheSiteOfASampleInTheCLibraryIsTheProgramsOwnFrame) {
  const StackRef copying = stack_of({{libc, 9}, {app, 1}, {libc, 8}});
  const StackRef in_cublas = stack_of({{libc, 9}, {cublas, 9}, {app, 2}});
  const StackRef all_libc = stack_of({{libc, 9}, {libc, 8}});
  const Locator locator(capture, nullptr);
  EXPECT_EQ(locator.at(copying).text, "a/fill.cu:7");
  EXPECT_EQ(locator.frames(copying).front().text(), "libc.so.6+0x9");
  EXPECT_EQ(locator.at(in_cublas).text, "b/fill.cu:7");
  EXPECT_EQ(locator.at(in_cublas).library, "libcublas.so.13");
  EXPECT_EQ(locator.at(all_libc).text, "libc.so.6+0x9");
}

TEST_F(KeptLines, TheOperatorIsTheInnermostWithinTheBackwardFunction) {
  const StackRef forward = stack_of({{torch, 9}, {torch, 1}, {torch, 2}, {torch, 4}});
  const StackRef backward = stack_of({{torch, 1}, {torch, 3}});
  const StackRef bare = stack_of({{torch, 3}, {torch, 2}});
  const Locator locator(capture, nullptr);
  EXPECT_EQ(locator.operator_at(forward), (Operator{"aten::mm", ""}));
  EXPECT_EQ(locator.operator_at(backward), (Operator{"aten::mm", "MmBackward0"}));
  EXPECT_EQ(locator.operator_at(bare), (Operator{"", "MmBackward0"}));
  EXPECT_EQ(locator.operator_at(0), Operator{});
}

TEST_F(KeptLines, NewAddressesAreAnsweredByTimeAndACutAnswerIsLeftOut) {
  struct Numbering : Symbols {
    std::vector<Frame> resolve(const ModuleFile& module, uint32_t offset) override {
      return {{"f", std::string(module.path), offset}};
    }
  } symbols;
  stack_of({{app, 10}, {app, 1}}, 5);
  stack_of({{cublas, 9}, {app, 20}, {app, 10}, {app, 30}}, 50);
  std::string bytes;
  answer_line_request(line_request(capture), symbols, [&](auto answer) { bytes += answer; });
  std::vector<uint32_t> lines;
  for (const LineAnswer& answer : read_line_answers(bytes)) {
    lines.push_back(answer.frames.at(0).line);
  }
  EXPECT_EQ(lines, (std::vector<uint32_t>{20, 10, 30}));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_EQ(read_line_answers(bytes.substr(0, size)).size(), size * 3 / bytes.size());
  }
}

}  // namespace
}  // namespace cutrace
