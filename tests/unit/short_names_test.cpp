// Long names are shortened so that each still stands for one kernel.
#include "text/short_names.hpp"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "read/reader.hpp"
#include "summary/summary.hpp"
#include "text/abridge.hpp"

namespace cutrace {
namespace {

std::string elementwise(const std::string& functor, int vector = 4) {
  const std::string arguments = "at::native::" + functor + ", std::array<char*, 1ul>";
  return "void at::native::vectorized_elementwise_kernel<" + std::to_string(vector) + ", " +
         arguments + " >(int, " + arguments + ')';
}

// Whether `shown` is the name with stretches left out, and nothing added or moved.
bool stands_for(const std::string& shown, const std::string& name) {
  std::string pattern;
  for (size_t at = 0; at < shown.size();) {
    const bool is_gap = shown.compare(at, ellipsis.size(), ellipsis) == 0;
    pattern += is_gap ? std::string("*") : std::string{'\\', shown[at]};
    at += is_gap ? ellipsis.size() : 1;
  }
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch(pattern.c_str(), without_filler(name).c_str(), 0) == 0;
}

std::set<std::string> shown_forms(const std::vector<std::string>& names, size_t width) {
  const ShortNames short_names({names.begin(), names.end()});
  std::set<std::string> forms;
  for (const std::string& name : names) {
    const std::string shown = short_names.of(name, width);
    EXPECT_TRUE(stands_for(shown, name)) << shown << " for " << name;
    EXPECT_EQ(shown, short_names.of(name, width));
    forms.insert(shown);
  }
  return forms;
}

TEST(ShortNames, OneNameKeepsItsFunctionAndItsOperation) {
  const std::string name = elementwise("BinaryFunctor<float, at::native::MulFunctor<float> >");
  EXPECT_EQ(shorten_name(name, 48), "...vectorized_elementwise_kernel...MulFunctor...");
  EXPECT_EQ(shorten_name("Task<std::vector<int, std::allocator<int> > >::run(int, float)", 18),
            "Task...>::run(...");
  for (size_t width = 8; width < 200; ++width) {
    EXPECT_LE(columns_of(shorten_name(name, width)), width);
    EXPECT_TRUE(stands_for(shorten_name(name, width), name));
  }
}

TEST(ShortNames, KernelsThatDifferAnywhereEachStandForOne) {
  const std::string gemm = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x";
  const std::vector<std::string> names{elementwise("FillFunctor<float>"),
                                       elementwise("FillFunctor<float>", 2),
                                       elementwise("FillFunctor<long>"),
                                       elementwise("AbsFunctor<float>"),
                                       elementwise("AbsFunctor<long>"),
                                       gemm + "128x64_execute_kernel__5x_cublas",
                                       gemm + "256x64_execute_kernel__5x_cublas",
                                       "triton_poi_fused_add_mul_native_layer_norm_view_1",
                                       "triton_poi_fused_add_mul_native_layer_norm_view_10",
                                       "a_kernel_with_two_overloads(unsigned int*, unsigned int)",
                                       "a_kernel_with_two_overloads(unsigned int*, unsigned long)"};
  for (size_t width = 32; width < 100; ++width) {
    for (const std::string& shown : shown_forms(names, width)) {
      EXPECT_LE(shown.size(), width);
      EXPECT_EQ(std::count_if(names.begin(), names.end(),
                              [&](const std::string& name) { return stands_for(shown, name); }),
                1)
          << shown;
    }
  }
}

TEST(ShortNames, NoTwoAreAlikeHoweverManyOrNarrow) {
  constexpr const char* parts[] = {"a", "ab", "<", ">", "(", ")", "::", ", ", "_", "核", "1"};
  std::mt19937 random(1);
  std::set<std::string> names{"void kernel_of_some_length(int)", "kernel_of_some_length(int)",
                              "void (anonymous namespace)::kernel_of_some_length(int)"};
  while (names.size() < 300) {
    std::string name;
    for (size_t count = random() % 40; count > 0; --count) {
      name += parts[random() % std::size(parts)];
    }
    names.insert(name);
    names.insert(elementwise("Functor<" + std::to_string(names.size()) + '>'));
  }
  for (const size_t width : {0U, 8U, 16U, 40U}) {
    const std::set<std::string> forms = shown_forms({names.begin(), names.end()}, width);
    EXPECT_EQ(forms.size(), names.size());
    for (const std::string& shown : forms) EXPECT_EQ(printable(shown), shown);
  }
}

TEST(ShortNames, TheExitSummaryTellsItsKernelFromTheRunsOthers) {
  Capture capture = read_capture_file(CUTRACE_CAPTURES "/v1/slow_free.cutrace");
  const std::string inner = "AnOperationWithARatherLongName<c10::Half, float, float, float, ";
  const std::string culprit = elementwise(inner + "true>"), twin = elementwise(inner + "false>");
  for (auto& [ref, work] : capture.works) work.name = culprit;
  EXPECT_EQ(summary_text(capture, nullptr, {}).find("true"), std::string::npos);
  capture.works[1].name = twin;
  EXPECT_NE(summary_text(capture, nullptr, {}).find("true"), std::string::npos);
}

}  // namespace
}  // namespace cutrace
