#include "stacks/unwind_rule.hpp"

#include <algorithm>
#include <string_view>

#include "stacks/memory_reader.hpp"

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

constexpr uint32_t longest_entry = 1 << 20;

// Past its end it reads zeros.
struct Cursor {
  std::string_view left;

  std::string_view take(uint64_t bytes) {
    const std::string_view taken = left.substr(0, bytes);
    left.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T fixed() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  uint64_t number(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63;) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0) value |= ~uint64_t{0} << shift;
      break;
    }
    return value;
  }

  std::string_view block() { return take(number()); }
};

// The part that many functions' entries share.
struct Common {
  uint64_t code_factor = 0, data_factor = 0, return_register = 0;
  Cursor program;
};

std::optional<Common> read_common(Cursor cursor) {
  Common common;
  cursor.take(4);
  const auto version = cursor.fixed<uint8_t>();
  const std::string_view letters = cursor.take(cursor.left.find('\0'));
  if (!letters.starts_with('z')) return std::nullopt;
  cursor.take(1);
  common.code_factor = cursor.number();
  common.data_factor = cursor.number(true);
  common.return_register = version == 1 ? cursor.fixed<uint8_t>() : cursor.number();
  // The encoding of addresses is the last of the extra bytes.
  const bool known = letters.ends_with('R') || letters.ends_with("RB");
  if (!known || !cursor.block().ends_with(static_cast<char>(from_itself))) return std::nullopt;
  common.program = cursor;
  return common;
}

class RuleFinder {
 public:
  RuleFinder(const Common& common, uintptr_t begin, uintptr_t address)
      : common_(common), begin_(begin), location_(begin), address_(address) {}

  std::optional<FunctionRule> rule(Cursor program) {
    if (!run(common_.program)) return std::nullopt;
    initial_ = row_;
    if (!run(program) || row_.return_address == lost || row_.frame_pointer == lost ||
        (row_.base_register != stack_register && row_.base_register != frame_register)) {
      return std::nullopt;
    }
    if (row_.is_base_stored != (row_.frame_pointer == at_frame_pointer)) return std::nullopt;
    const UnwindRule found{row_.base_register == frame_register, static_cast<int32_t>(row_.base),
                           static_cast<int32_t>(row_.return_address),
                           row_.is_base_stored ? 0 : static_cast<int32_t>(row_.frame_pointer),
                           row_.is_base_stored};
    return FunctionRule{found, begin_, framed_at_, static_cast<uint32_t>(-lowest_saved_)};
  }

 private:
  static constexpr int64_t lost = INT64_MIN, at_frame_pointer = INT64_MAX;
  static constexpr uint8_t frame_pointer_plus = 0x70 + frame_register, dereference = 0x06;  // DW_OP

  struct Row {
    uint64_t base_register = UINT64_MAX;
    int64_t base = 0, return_address = 0, frame_pointer = 0;
    bool is_base_stored = false;
  };

  void save(uint64_t which, int64_t offset) {
    if (offset != lost) lowest_saved_ = std::min(lowest_saved_, offset);
    if (which == common_.return_register) row_.return_address = offset;
    if (which == frame_register) row_.frame_pointer = offset;
  }

  void restore(uint64_t which) {
    save(which, which == frame_register ? initial_.frame_pointer : initial_.return_address);
  }

  int64_t factored(Cursor& cursor, bool is_signed) const {
    return static_cast<int64_t>(cursor.number(is_signed) * common_.data_factor);
  }

  bool run(Cursor cursor) {
    while (!cursor.left.empty() && location_ <= address_) {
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
      case 0x16: {
        constexpr char itself[] = {frame_pointer_plus, 0};
        const bool is_itself = cursor.block() == std::string_view(itself, sizeof itself);
        save(which, is_itself && code == 0x10 && which == frame_register ? at_frame_pointer : lost);
        return true;
      }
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
        row_.is_base_stored = false;
        [[fallthrough]];
      case 0x0e:  // def_cfa_offset, and _sf
      case 0x13:
        row_.base = code >= 0x12 ? factored(cursor, true) : static_cast<int64_t>(cursor.number());
        return true;
      case 0x0d:  // def_cfa_register
        row_.base_register = which;
        framed_at_ = location_;
        return true;
      case 0x0f: {  // def_cfa_expression
        Cursor expression{cursor.block()};
        const bool is_framed = expression.fixed<uint8_t>() == frame_pointer_plus;
        row_.base = static_cast<int64_t>(expression.number(true));
        row_.is_base_stored =
            is_framed && expression.fixed<uint8_t>() == dereference && expression.left.empty();
        row_.base_register = row_.is_base_stored ? frame_register : UINT64_MAX;
        return true;
      }
      case 0x2e:  // GNU_args_size
        cursor.number();
        return true;
      default:
        return false;
    }
  }

  const Common& common_;
  uintptr_t begin_, location_, address_;
  uintptr_t framed_at_ = 0;
  int64_t lowest_saved_ = 0;
  Row row_, initial_;
  Row remembered_[8];
  size_t depth_ = 0;
};

// `read(address, bytes)` gives them all, or none.
template <typename Read>
std::optional<FunctionRule> find_rule(Read read, const uint8_t* header, uintptr_t address) {
  const auto index = reinterpret_cast<uintptr_t>(header);
  constexpr char expected[] = {1, from_itself, unsigned_32, from_index};
  if (index == 0 || read(index, 4) != std::string_view(expected, 4)) return std::nullopt;
  const auto word = [&](uintptr_t at) { return Cursor{read(at, 4)}.fixed<uint32_t>(); };
  const auto place = [&](uintptr_t at) {
    return index + static_cast<uintptr_t>(static_cast<int32_t>(word(at)));
  };
  const auto entry = [&](uintptr_t at) {
    const uint32_t length = word(at);
    return Cursor{length > 0 && length <= longest_entry ? read(at + 4, length) : ""};
  };

  // The index has each function's address and then its entry's, in order.
  const uintptr_t table = index + 12;
  uintptr_t after = 0;
  for (uintptr_t end = word(index + 8); after < end;) {
    const uintptr_t middle = (after + end) / 2;
    place(table + 8 * middle) <= address ? after = middle + 1 : end = middle;
  }
  if (after == 0) return std::nullopt;
  const uintptr_t begin = place(table + 8 * after - 8);
  const uintptr_t description = place(table + 8 * after - 4);

  Cursor cursor = entry(description);
  if (cursor.left.empty()) return std::nullopt;
  const std::optional<Common> common =
      read_common(entry(description + 4 - cursor.fixed<uint32_t>()));
  cursor.take(4);
  if (!common || address - begin >= cursor.fixed<uint32_t>()) return std::nullopt;
  cursor.block();
  return RuleFinder(*common, begin, address).rule(cursor);
}

}  // namespace

std::optional<UnwindRule> unwind_rule(const uint8_t* index, uintptr_t address) {
  const auto in_place = [](uintptr_t at, size_t bytes) {
    return std::string_view(reinterpret_cast<const char*>(at), bytes);
  };
  const std::optional<FunctionRule> function = find_rule(in_place, index, address);
  if (!function || function->rule.return_address == 0) return std::nullopt;
  return function->rule;
}

std::optional<FunctionRule> function_rule(MemoryReader& memory, const uint8_t* index,
                                          uintptr_t address) {
  return find_rule([&](uintptr_t at, size_t bytes) { return memory.read(at, bytes); }, index,
                   address);
}

}  // namespace cutrace
