// Gives judge_light.h the names that torch has, and no others: at::kFloat32, say, does not exist.
#pragma once

#include <cassert>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#ifdef __CUDACC__
#include <cfloat>
#endif

// torch includes all of these. They are slow to read, so they come only to a source that asks.
#ifdef JUDGE_LIGHT_WITH_STD
#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>
#include <tuple>
#endif
#if defined(JUDGE_LIGHT_WITH_HALF) && defined(__CUDACC__)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include <judge_light.h>

namespace c10 {
using judge_light::Device, judge_light::DeviceIndex, judge_light::DeviceType;
using judge_light::IntArrayRef, judge_light::MemoryFormat, judge_light::Scalar;
using judge_light::ScalarType, judge_light::TensorOptions;
using std::nullopt, std::optional;

constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;
constexpr ScalarType kHalf = ScalarType::Half, kBFloat16 = ScalarType::BFloat16;
#define JUDGE_LIGHT_CONSTANT(T, name) constexpr ScalarType k##name = ScalarType::name;
JUDGE_LIGHT_TYPES(JUDGE_LIGHT_CONSTANT)
#undef JUDGE_LIGHT_CONSTANT

inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions dtype(judge_light::TypeMeta type) { return type; }
inline TensorOptions device(Device device) { return device; }
}  // namespace c10

namespace at {
using namespace c10;
using namespace judge_light::functions;
using judge_light::Tensor;
}  // namespace at

namespace torch {
using namespace at;
using Dtype = ScalarType;
constexpr auto kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr auto kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr auto kI32 = kInt, kI64 = kLong, kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
}  // namespace torch

#define TORCH_CHECK(cond, ...) \
    if (!(cond)) { \
        ::judge_light::fail("Expected " #cond " to be true, but got false.", ##__VA_ARGS__); \
    }
#define AT_ASSERTM(cond, ...) do { TORCH_CHECK(cond, __VA_ARGS__); } while (false)
#define AT_ERROR(...) do { ::judge_light::fail("", __VA_ARGS__); } while (false)

#define JUDGE_LIGHT_CASE(T, name, ...) \
    case ::c10::ScalarType::name: { using scalar_t [[maybe_unused]] = T; return __VA_ARGS__(); }
#define AT_DISPATCH_FLOATING_TYPES(TYPE, NAME, ...) \
    [&] { \
        constexpr const char* at_dispatch_name = NAME; \
        const ::c10::ScalarType _st = TYPE; \
        switch (_st) { \
            JUDGE_LIGHT_CASE(double, Double, __VA_ARGS__) \
            JUDGE_LIGHT_CASE(float, Float, __VA_ARGS__) \
            default: ::judge_light::not_implemented(at_dispatch_name, _st); \
        } \
    }()
