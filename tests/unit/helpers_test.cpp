// Text, settings, the line fit, the clock and the call table.
#include <cupti.h>
#include <gtest/gtest.h>

#include "analysis/line_fit.hpp"
#include "calls/call_table.hpp"
#include "cupti/gpu_clock.hpp"
#include "format/command_line.hpp"
#include "settings/settings.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

TEST(Text, NumbersKeepThreeFiguresAcrossUnits) {
  EXPECT_EQ(format_duration(uint64_t{999}, {}), "999 ns");
  EXPECT_EQ(format_duration(uint64_t{999'600}, {}), "1.00 ms");
  EXPECT_EQ(format_duration(uint64_t{9'996}, {.unicode = true}), "10.0 µs");
  EXPECT_EQ(format_duration(-0.25, {}), "-0.25 ns");
  EXPECT_EQ(format_count(1'234'567), "1,234,567");
  EXPECT_EQ(format_bytes(uint64_t{64} << 20), "64 MiB");
  EXPECT_EQ(format_share(995.0, 1000.0), "99.5%");
}

TEST(Text, NamesAreSafeAndFit) {
  EXPECT_EQ(printable("é\x1b\xc2\x9b\xc0\xaf\xe2\x82"), R"(é\x1b\xc2\x9b\xc0\xaf\xe2\x82)");
  EXPECT_EQ(shorten_name("void a::(anonymous namespace)::k<b<int>, 4>(float*)", 20),
            "a::k<b<int>, 4>(...)");
  EXPECT_EQ(cut_to("éééééééé", 5), "éé...");
  EXPECT_EQ(shell_word("it's $HOME"), R"('it'\''s $HOME')");
  EXPECT_EQ(shell_word("it's\\\n"), R"($'it\'s\\\x0a')");
}

TEST(CommandLine, OnlyAWholeOneHasWords) {
  using namespace std::string_view_literals;
  EXPECT_EQ(words_of_command("app\0my run\0\0"sv), (std::vector{"app"sv, "my run"sv, ""sv}));
  for (const std::string_view kept : {""sv, "app my run"sv, "app\0my r"sv, "a title\0\0\0\0"sv}) {
    EXPECT_TRUE(words_of_command(kept).empty()) << kept;
  }
}

TEST(Settings, SizesAreReadAsPeopleWriteThem) {
  for (const char* text : {"64M", " 64 mib\r", "64MB", "65536k", "67108864", "0.0625G"}) {
    EXPECT_EQ(parse_size(text), uint64_t{64} << 20) << text;
  }
  for (const char* text :
       {"", "M", "-64M", "64X", "1,5G", "64", "65G", "1e9", "nan", "inf", "64M 1"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(LineFit, GivesTheTextbookSlopeAndInterval) {
  // Sxx = 10, Sxy = 6, residual 2.4 on 3 degrees of freedom.
  const auto slope = fit_shared_slope({{{1, 2}, {2, 4}, {3, 5}, {4, 4}, {5, 5}}});
  ASSERT_TRUE(slope);
  EXPECT_NEAR(slope->value, 0.6, 1e-9);
  EXPECT_NEAR(slope->margin, 0.9, 1e-3);
  EXPECT_NEAR(t_95(20), 2.086, 2e-3);
}

TEST(LineFit, ALongerKernelAtHigherCountsIsNoSlope) {
  EXPECT_EQ(fit_shared_slope({{{0, 10}, {1, 10}}, {{100, 90}, {101, 90}}}).value().value, 0);
  EXPECT_FALSE(fit_shared_slope({{{0, 10}, {1, 20}}}));
}

TEST(GpuClock, ARecordFromBeforeAStepKeepsTheOldOffset) {
  constexpr uint64_t s = 1'000'000'000;
  GpuClock clock;
  clock.observe(110 * s, 10 * s);
  clock.observe(110 * s + 900, 10 * s + 900);
  EXPECT_FALSE(clock.has_stepped());
  clock.observe(61 * s, 11 * s);
  EXPECT_TRUE(clock.has_stepped());
  EXPECT_EQ(clock.offset_for(110 * s + 5, 110 * s + 9, 10 * s, 12 * s), 100 * s);
  EXPECT_EQ(clock.offset_for(61 * s + 5, 61 * s + 9, 10 * s, 12 * s), 50 * s);
  EXPECT_FALSE(clock.offset_for(61 * s, 110 * s, 10 * s, 12 * s));
  EXPECT_FALSE(clock.offset_for(0, 0, 0, 12 * s));
}

TEST(CallTable, ParametersLieWhereCuptiPutsThem) {
  const auto offset = [](const char* symbol, Param param) {
    return static_cast<size_t>(find_spelling(symbol)->row->in_struct[static_cast<size_t>(param)]);
  };
  EXPECT_EQ(offset("cuLaunchKernel_ptsz", Param::stream),
            offsetof(cuLaunchKernel_ptsz_params, hStream));
  EXPECT_EQ(offset("cuMemAllocPitch_v2", Param::bytes),
            offsetof(cuMemAllocPitch_v2_params, Height));
  EXPECT_EQ(offset("cuMemMap", Param::handle), offsetof(cuMemMap_params, handle));
  EXPECT_EQ(offset("cuDevicePrimaryCtxRetain", Param::device),
            offsetof(cuDevicePrimaryCtxRetain_params, dev));
  EXPECT_EQ(find_spelling("cuMemAlloc"), nullptr);  // the 32-bit form
  EXPECT_EQ(plain_name("__cudaLaunchKernel_ptsz_v13000"), "cudaLaunchKernel");
}

}  // namespace
}  // namespace cutrace
