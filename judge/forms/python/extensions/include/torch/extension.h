// The binding to Python. pybind11's own code, in bridge.cpp, converts each argument and result.
#pragma once

#include <math.h>
#include <stdlib.h>

#include <torch/types.h>

namespace judge_light {

template <class T>
struct Argument {
    explicit Argument(void* object) { from_python(object, value); }
    T value;
};

template <>
struct Argument<IntArrayRef> {
    explicit Argument(void* object) { sizes_from_python(object, held); value = IntArrayRef(held); }
    std::vector<int64_t> held;
    IntArrayRef value;
};

template <class T>
T& lvalue(T&& temporary) { return temporary; }

template <class Result, class... Parameters, size_t... I>
void* call(Result (*function)(Parameters...), void** objects, std::index_sequence<I...>) {
    auto run = [&]() -> std::decay_t<Result> {
        return function(static_cast<Parameters&&>(
            lvalue(Argument<std::decay_t<Parameters>>(objects[I])).value)...);
    };
    if constexpr (std::is_void_v<Result>) {
        run();
        return none();
    } else {
        return to_python(run());
    }
}

struct Module {
    template <class Result, class... Parameters>
    void def(const char* name, Result (*function)(Parameters...), const char* = "") {
        Caller caller = [](Function erased, void** objects) {
            auto typed = reinterpret_cast<Result (*)(Parameters...)>(erased);
            return call(typed, objects, std::index_sequence_for<Parameters...>());
        };
        add_function(object_, name, reinterpret_cast<Function>(function), caller, sizeof...(Parameters));
    }

    void* object_;
};

}  // namespace judge_light

namespace torch {
template <class Result, class... Parameters>
auto wrap_pybind_function(Result (*function)(Parameters...)) { return function; }
}  // namespace torch

#define JUDGE_LIGHT_MODULE(name, variable) \
    static void judge_light_define(::judge_light::Module&); \
    extern "C" __attribute__((visibility("default"))) void* PyInit_##name() { \
        return ::judge_light::make_module(#name, [](void* judge_light_object) { \
            ::judge_light::Module judge_light_module{judge_light_object}; \
            judge_light_define(judge_light_module); \
        }); \
    } \
    void judge_light_define(::judge_light::Module& variable)
#define PYBIND11_MODULE(name, variable) JUDGE_LIGHT_MODULE(name, variable)
