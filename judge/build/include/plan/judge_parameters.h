// Reveals a kernel's parameter types, which neither an extern "C" name nor PTX records. The judge
// asks NVRTC for the mangled name of judge::parameters<judge::Codes<decltype(&kernel)>::type>,
// which spells out one number per parameter: 1000 * is_pointer + 100 * kind + size.
#pragma once

struct __half;

namespace judge {

template <class T> constexpr int kind = 0;  // The values of program.Kind.
template <> constexpr int kind<__half> = 102;
template <> constexpr int kind<float> = 104;
template <> constexpr int kind<double> = 108;
template <> constexpr int kind<char> = 201;
template <> constexpr int kind<signed char> = 201;
template <> constexpr int kind<short> = 202;
template <> constexpr int kind<int> = 204;
template <> constexpr int kind<long> = 208;
template <> constexpr int kind<long long> = 208;
template <> constexpr int kind<unsigned char> = 301;
template <> constexpr int kind<unsigned short> = 302;
template <> constexpr int kind<unsigned int> = 304;
template <> constexpr int kind<unsigned long> = 308;
template <> constexpr int kind<unsigned long long> = 308;
template <> constexpr int kind<bool> = 401;

template <class T> struct Code { static constexpr int value = kind<T>; };
template <class T> struct Code<const T> : Code<T> {};
template <class T> struct Code<T*> { static constexpr int value = 1000 + Code<T>::value % 1000; };
template <class T> struct Code<T* __restrict__> : Code<T*> {};

template <int... codes> struct List {};
template <class Kernel> struct Codes;
template <class... T> struct Codes<void (*)(T...)> { using type = List<Code<T>::value...>; };
template <class... T> struct Codes<void (*)(T...) noexcept> : Codes<void (*)(T...)> {};

template <class Codes> __device__ char parameters;

}  // namespace judge
