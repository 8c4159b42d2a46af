#include "memory/ledger.hpp"

#include "tests/unit/recorder_fixture.hpp"

namespace cutrace {
namespace {

class LedgerTest : public RecorderTest {
 protected:
  MemoryTotals* totals = process.writer.header().memory;
  MemoryTotals& device = totals[static_cast<size_t>(MemoryKind::device)];
  Ledger& ledger = process.ledger;
};

TEST_F(LedgerTest, AnAddressGivenOutAgainBeforeItsFreeReturnsStaysLive) {
  ledger.add(8, {MemoryKind::device, 100, 1}, {});
  ledger.remove(8, 0);
  ledger.add(8, {MemoryKind::device, 30, 1}, {});
  EXPECT_EQ(device.live_bytes, 30U);
  EXPECT_EQ(device.peak, 1U);
}

TEST_F(LedgerTest, AFreeThatWasNeverSeenDoesNotCountTwice) {
  ledger.add(8, {MemoryKind::device, 100, 1}, {});
  ledger.add(8, {MemoryKind::device, 30, 1}, {});
  EXPECT_EQ(device.live, 1U);
  EXPECT_EQ(device.live_bytes, 30U);
}

TEST_F(LedgerTest, UnknownAddressesAndHandlesChangeNothing) {
  ledger.put_back(8, ledger.remove(8, 0));
  ledger.put_back_physical(9, ledger.release_physical(9));
  ledger.map(4096, 9);
  ledger.retain_physical(9, 4096);
  ledger.unmap(0, UINT64_MAX);
  EXPECT_EQ(device.live + device.peak + device.live_bytes, 0U);
}

TEST_F(LedgerTest, PhysicalMemoryLivesUntilItsLastHandleAndMappingAreGone) {
  ledger.create_physical(1, {MemoryKind::device, 100, 0}, {});
  ledger.map(1000, 1);
  ledger.release_physical(1);
  ledger.create_physical(1, {MemoryKind::device, 7, 0}, {});  // the driver reuses the handle
  ledger.retain_physical(2, 1050);
  ledger.unmap(1000, 100);
  EXPECT_EQ(device.live_bytes, 107U);
  ledger.put_back_physical(2, ledger.release_physical(2));
  EXPECT_EQ(device.live_bytes, 107U);
  ledger.release_physical(2);
  EXPECT_EQ(device.live_bytes, 7U);
  EXPECT_EQ(device.allocations, 2U);
}

}  // namespace
}  // namespace cutrace
