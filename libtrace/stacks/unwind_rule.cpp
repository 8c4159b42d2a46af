#include "stacks/unwind_rule.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace cutrace {
namespace {

// DWARF's numbers for the registers.
#if defined(__x86_64__)
constexpr uint64_t stack_register = 7, frame_register = 6;
#else
constexpr uint64_t stack_register = 31, frame_register = 29;
#endif

// How linkers encode pointers in these tables: as 32 signed bits, from themselves or from the
// index.
constexpr uint8_t from_itself = 0x1b, from_index = 0x3b, unsigned_32 = 0x03;

struct Cursor {
  const uint8_t* at = nullptr;

  template <typename T>
  T fixed() {
    T value{};
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }

  uint64_t number(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63;) {
      const uint8_t byte = *at++;
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0) value |= ~uint64_t{0} << shift;
      break;
    }
    return value;
  }

  int64_t signed_number() { return static_cast<int64_t>(number(true)); }

  void skip_block() {
    const uint64_t length = number();
    at += length;
  }
};

// The part that many functions' entries share.
struct Common {
  uint64_t code_factor = 0, return_register = 0;
  int64_t data_factor = 0;
  const uint8_t *program = nullptr, *end = nullptr;
};

std::optional<Common> read_common(Cursor cursor) {
  Common common;
  const auto length = cursor.fixed<uint32_t>();
  common.end = cursor.at + length;
  cursor.at += 4;
  const auto version = cursor.fixed<uint8_t>();
  const std::string_view letters(reinterpret_cast<const char*>(cursor.at));
  if (!letters.starts_with('z')) return std::nullopt;
  cursor.at += letters.size() + 1;
  common.code_factor = cursor.number();
  common.data_factor = cursor.signed_number();
  common.return_register = version == 1 ? cursor.fixed<uint8_t>() : cursor.number();
  const uint64_t extra = cursor.number();
  common.program = cursor.at + extra;
  // The encoding of addresses is the last of the extra bytes.
  const bool known = letters.ends_with('R') || letters.ends_with("RB");
  if (!known || common.program[-1] != from_itself) return std::nullopt;
  return common;
}

class RuleFinder {
 public:
  RuleFinder(const Common& common, uintptr_t begin, uintptr_t address)
      : common_(common), location_(begin), address_(address) {}

  std::optional<UnwindRule> rule(const uint8_t* program, const uint8_t* end) {
    if (!run({common_.program}, common_.end)) return std::nullopt;
    initial_ = row_;
    if (!run({program}, end) || row_.return_address == 0 || row_.return_address == lost ||
        row_.frame_pointer == lost ||
        (row_.base_register != stack_register && row_.base_register != frame_register)) {
      return std::nullopt;
    }
    return UnwindRule{row_.base_register == frame_register, static_cast<int32_t>(row_.base),
                      static_cast<int32_t>(row_.return_address),
                      static_cast<int32_t>(row_.frame_pointer)};
  }

 private:
  static constexpr int64_t lost = INT64_MIN;

  struct Row {
    uint64_t base_register = UINT64_MAX;
    int64_t base = 0, return_address = 0, frame_pointer = 0;
  };

  void save(uint64_t which, int64_t offset) {
    if (which == common_.return_register) row_.return_address = offset;
    if (which == frame_register) row_.frame_pointer = offset;
  }

  void restore(uint64_t which) {
    save(which, which == frame_register ? initial_.frame_pointer : initial_.return_address);
  }

  int64_t factored(Cursor& cursor, bool is_signed) const {
    return static_cast<int64_t>(cursor.number(is_signed)) * common_.data_factor;
  }

  bool run(Cursor cursor, const uint8_t* end) {
    while (cursor.at < end && location_ <= address_) {
      const auto code = cursor.fixed<uint8_t>();
      const uint64_t operand = code & 0x3fU;
      if (code >> 6 == 1) location_ += operand * common_.code_factor;
      if (code >> 6 == 2) save(operand, factored(cursor, false));
      if (code >> 6 == 3) restore(operand);
      if (code >> 6 == 0 && !step(code, cursor)) return false;
    }
    return true;
  }

  // The cases are DW_CFA_* instructions.
  bool step(uint8_t code, Cursor& cursor) {
    constexpr std::string_view name_a_register =
        "\x05\x06\x07\x08\x09\x0c\x0d\x10\x11\x12\x14\x15\x16";
    const bool names_one = name_a_register.find(static_cast<char>(code)) != std::string_view::npos;
    const uint64_t which = names_one ? cursor.number() : 0;
    switch (code) {
      case 0x00:  // nop
      case 0x2d:  // AARCH64_negate_ra_state
        return true;
      case 0x02:  // advance_loc1, 2 and 4
      case 0x03:
      case 0x04:
        location_ += common_.code_factor * (code == 2   ? cursor.fixed<uint8_t>()
                                            : code == 3 ? cursor.fixed<uint16_t>()
                                                        : cursor.fixed<uint32_t>());
        return true;
      case 0x05:  // offset_extended, and _sf
      case 0x11:
        save(which, factored(cursor, code == 0x11));
        return true;
      case 0x06:  // restore_extended
        restore(which);
        return true;
      case 0x07:  // undefined, same_value
      case 0x08:
        save(which, code == 7 ? lost : 0);
        return true;
      case 0x09:  // register, val_offset, val_offset_sf
      case 0x14:
      case 0x15:
        cursor.number();
        save(which, lost);
        return true;
      case 0x10:  // expression, val_expression
      case 0x16:
        cursor.skip_block();
        save(which, lost);
        return true;
      case 0x0a:  // remember_state
        if (depth_ == std::size(remembered_)) return false;
        remembered_[depth_++] = row_;
        return true;
      case 0x0b:  // restore_state
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        return true;
      case 0x0c:  // def_cfa, and _sf
      case 0x12:
        row_.base_register = which;
        [[fallthrough]];
      case 0x0e:  // def_cfa_offset, and _sf
      case 0x13:
        row_.base = code >= 0x12 ? factored(cursor, true) : static_cast<int64_t>(cursor.number());
        return true;
      case 0x0d:  // def_cfa_register
        row_.base_register = which;
        return true;
      case 0x0f:  // def_cfa_expression
        cursor.skip_block();
        row_.base_register = UINT64_MAX;
        return true;
      case 0x2e:  // GNU_args_size
        cursor.number();
        return true;
      default:
        return false;
    }
  }

  const Common& common_;
  uintptr_t location_, address_;
  Row row_, initial_;
  Row remembered_[8];
  size_t depth_ = 0;
};

}  // namespace

std::optional<UnwindRule> unwind_rule(const uint8_t* index, uintptr_t address) {
  if (index == nullptr || index[0] != 1 || index[1] != from_itself || index[2] != unsigned_32 ||
      index[3] != from_index) {
    return std::nullopt;
  }
  struct Entry {
    int32_t function, description;
  };
  const auto* first = reinterpret_cast<const Entry*>(index + 12);
  const auto wanted = static_cast<intptr_t>(address - reinterpret_cast<uintptr_t>(index));
  const Entry* after =
      std::partition_point(first, first + Cursor{index + 8}.fixed<uint32_t>(),
                           [&](const Entry& entry) { return entry.function <= wanted; });
  if (after == first) return std::nullopt;

  Cursor cursor{index + after[-1].description};
  const auto length = cursor.fixed<uint32_t>();
  if (length == UINT32_MAX) return std::nullopt;
  const uint8_t* body = cursor.at;
  const std::optional<Common> common = read_common({body - cursor.fixed<uint32_t>()});
  if (!common) return std::nullopt;
  const auto begin = reinterpret_cast<uintptr_t>(index + after[-1].function);
  cursor.at += 4;
  if (address - begin >= cursor.fixed<uint32_t>()) return std::nullopt;
  cursor.skip_block();
  return RuleFinder(*common, begin, address).rule(cursor.at, body + length);
}

}  // namespace cutrace
