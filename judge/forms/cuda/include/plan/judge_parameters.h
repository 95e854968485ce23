// Reveals a kernel's parameter types, which neither an extern "C" name nor PTX records. The judge
// asks NVRTC for the mangled name of __parameters<_Codes<decltype(&kernel)>::__type>, which spells
// out one number per parameter: 1000 * is_pointer + 100 * kind + size.
// The names are reserved ones, which a submission's macros (-DT=float) cannot meet.
#pragma once

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace __judge {

template <class _Tp> constexpr int __kind = 0;  // The values of launches.Kind.
template <> constexpr int __kind<__half> = 102;
template <> constexpr int __kind<float> = 104;
template <> constexpr int __kind<double> = 108;
template <> constexpr int __kind<char> = 201;
template <> constexpr int __kind<signed char> = 201;
template <> constexpr int __kind<short> = 202;
template <> constexpr int __kind<int> = 204;
template <> constexpr int __kind<long> = 208;
template <> constexpr int __kind<long long> = 208;
template <> constexpr int __kind<unsigned char> = 301;
template <> constexpr int __kind<unsigned short> = 302;
template <> constexpr int __kind<unsigned int> = 304;
template <> constexpr int __kind<unsigned long> = 308;
template <> constexpr int __kind<unsigned long long> = 308;
template <> constexpr int __kind<bool> = 401;
template <> constexpr int __kind<__nv_bfloat16> = 502;
template <> constexpr int __kind<__nv_fp8_e4m3> = 601;
template <> constexpr int __kind<__nv_fp8_e5m2> = 701;

template <class _Tp> struct _Code { static constexpr int __value = __kind<_Tp>; };
template <class _Tp> struct _Code<const _Tp> : _Code<_Tp> {};
template <class _Tp> struct _Code<_Tp*> {
    static constexpr int __value = 1000 + _Code<_Tp>::__value % 1000;
};
template <class _Tp> struct _Code<_Tp* __restrict__> : _Code<_Tp*> {};

template <int... __codes> struct _List {};
template <class _Kernel> struct _Codes;
template <class... _Tp> struct _Codes<void (*)(_Tp...)> {
    using __type = _List<_Code<_Tp>::__value...>;
};
template <class... _Tp> struct _Codes<void (*)(_Tp...) noexcept> : _Codes<void (*)(_Tp...)> {};

template <class _Codes> __device__ char __parameters;

}  // namespace __judge
