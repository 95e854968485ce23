// Lets the runner call `solve` by one C name, however it is declared: with or without extern "C",
// with or without const, with int or size_t.
#pragma once

namespace judge {

struct Pointer {
    void* address;
    template <class T> operator T*() const { return static_cast<T*>(address); }
};

inline Pointer pointer(void* slot) { return {*static_cast<void**>(slot)}; }
template <class T> T scalar(void* slot) { return *static_cast<T*>(slot); }

}  // namespace judge

#include <cfloat>
#include <cstdint>
