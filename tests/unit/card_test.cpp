#include "analysis/card.hpp"

#include "card/card_log.hpp"
#include "tests/unit/recorder_fixture.hpp"

namespace cutrace {
namespace {

using CardLogTest = RecorderTest;

TEST_F(CardLogTest, ALongRunKeepsItsWholeSpanAndItsMeans) {
  constexpr uint64_t readings = 5001, period_ns = 1000;
  CardLog log(process.account, 0);
  for (uint64_t i = 0; i < readings; ++i) {
    CardState state{(i + 1) * period_ns, (i + 2) * period_ns};
    state.figures[card_watts] = i < 1024 ? 100 : 300;
    state.figures[card_celsius] = i % 2 == 0 ? 50 : NAN;
    log.add(state);
  }
  const std::vector<CardState> states = card_states(read(), 0);
  ASSERT_EQ(states.size(), (readings + 15) / 16);
  uint64_t until_ns = period_ns;
  for (const CardState& state : states) {
    EXPECT_EQ(state.start_ns, std::exchange(until_ns, state.end_ns));
    EXPECT_EQ(state.figures[card_watts], state.start_ns <= 1024 * period_ns ? 100 : 300);
    EXPECT_EQ(state.figures[card_celsius], 50);
  }
  EXPECT_EQ(until_ns, (readings + 1) * period_ns);
}

TEST_F(CardLogTest, AnAttachHasNothingOfTheOneBeforeAndTakesNoMoreRoom) {
  Account& account = process.coverage.next_attach();
  CardLog log(account, 0);
  const uint64_t first = process.writer.used();
  for (uint64_t i = 1; i <= 3; ++i) log.add({i, i + 1});
  const uint64_t used = process.writer.used();
  process.coverage.next_attach();
  log.begin_anew();
  log.add({70, 71});
  EXPECT_EQ(process.writer.used(), used);
  std::vector<uint64_t> starts;
  for (uint64_t offset = first; offset < used; offset += (used - first) / 3) {
    const auto ref = static_cast<Ref>(offset / block_alignment);
    starts.push_back(process.writer.at<CardSliceBlock>(ref).state.start_ns);
  }
  EXPECT_EQ(starts, (std::vector<uint64_t>{70, 0, 0}));
}

}  // namespace
}  // namespace cutrace
