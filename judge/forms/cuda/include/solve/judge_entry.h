// Lets the runner call `solve` by one C name, however it is declared: with or without extern "C",
// with or without const, with int or size_t. The call follows the submission, so it names types
// only by these names, which `#define int long long` and its like leave alone.
#pragma once

#include <cfloat>
#include <cstdint>

struct judge_pointer {
    void* slot;
    template <class T> operator T*() const { return static_cast<T*>(*static_cast<void**>(slot)); }
};

using judge_bool = bool;
using judge_float32 = float;
using judge_float64 = double;
using judge_int8 = std::int8_t;
using judge_int16 = std::int16_t;
using judge_int32 = std::int32_t;
using judge_int64 = std::int64_t;
using judge_uint8 = std::uint8_t;
using judge_uint16 = std::uint16_t;
using judge_uint32 = std::uint32_t;
using judge_uint64 = std::uint64_t;
