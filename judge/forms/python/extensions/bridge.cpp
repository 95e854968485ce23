// Defines what include/judge_light.h declares, by torch's own headers. It is built once for each torch.

#define AT_PER_OPERATOR_HEADERS
#include <torch/csrc/Exceptions.h>

#include <ATen/DeviceGuard.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/full.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#ifdef WITH_CUDA
#include <c10/cuda/CUDAGuard.h>
#endif

#include <cstring>
#include <sstream>

#include "include/judge_light.h"

// Whether an exception has ever come out of an extension. The stock build then decides.
extern "C" {
bool judge_light_raised = false;
}

namespace judge_light {
namespace {

// If a later torch breaks one of these, this file fails to build, and every build is the stock one.
#define SAME(Type, name) static_assert(int(Type::name) == int(c10::Type::name));
#define SAME_TYPE(T, name) SAME(ScalarType, name)
JUDGE_LIGHT_TYPES(SAME_TYPE)
SAME(ScalarType, Half) SAME(ScalarType, BFloat16) SAME(DeviceType, CPU) SAME(DeviceType, CUDA)
SAME(MemoryFormat, Contiguous) SAME(MemoryFormat, Preserve)
SAME(MemoryFormat, ChannelsLast) SAME(MemoryFormat, ChannelsLast3d)
static_assert(sizeof(Tensor) == sizeof(at::Tensor) && alignof(Tensor) == alignof(at::Tensor));
static_assert(std::is_same_v<c10::optional<int>, std::optional<int>>);
static_assert(std::is_same_v<c10::DeviceIndex, DeviceIndex>);

template <class To, class From>
To same_bytes(const From& from) {
    static_assert(std::is_trivially_copyable_v<To> && std::is_trivially_copyable_v<From>);
    alignas(To) unsigned char bytes[std::max(sizeof(To), sizeof(From))] = {};
    std::memcpy(bytes, &from, sizeof from);
    return *std::launder(reinterpret_cast<To*>(bytes));
}
static_assert(sizeof(TypeMeta) == sizeof(caffe2::TypeMeta));
static_assert(sizeof(TensorOptions) >= sizeof(at::TensorOptions));

// `real` gives torch's object for one of ours, and `light` gives ours for one of torch's.
at::Tensor& real(const Tensor& x) { return reinterpret_cast<at::Tensor&>(const_cast<Tensor&>(x)); }
at::IntArrayRef real(IntArrayRef x) { return {x.data(), x.size()}; }
at::ScalarType real(ScalarType x) { return at::ScalarType(x); }
at::MemoryFormat real(MemoryFormat x) { return at::MemoryFormat(x); }
at::Device real(Device x) { return {at::DeviceType(x.type()), x.index()}; }
caffe2::TypeMeta real(TypeMeta x) { return same_bytes<caffe2::TypeMeta>(x); }
at::TensorOptions real(TensorOptions x) { return same_bytes<at::TensorOptions>(x); }
at::Scalar real(const Scalar& x) {
    if (x.kind_ == ScalarType::Double) return x.real_;
    return x.kind_ == ScalarType::Bool ? at::Scalar(bool(x.whole_)) : at::Scalar(x.whole_);
}

template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
T light(T x) { return x; }
void* light(void* x) { return x; }
IntArrayRef light(at::IntArrayRef x) { return {x.data(), x.size()}; }
ScalarType light(at::ScalarType x) { return ScalarType(x); }
Device light(at::Device x) { return {DeviceType(x.type()), x.index()}; }
TypeMeta light(caffe2::TypeMeta x) { return same_bytes<TypeMeta>(x); }
TensorOptions light(at::TensorOptions x) { return same_bytes<TensorOptions>(x); }
Tensor light(at::Tensor x) { return std::move(reinterpret_cast<Tensor&>(x)); }

}  // namespace

ScalarType TypeMeta::toScalarType() const { return light(real(*this).toScalarType()); }
bool operator==(TypeMeta a, TypeMeta b) { return real(a) == real(b); }
bool operator==(TypeMeta a, ScalarType b) { return real(a) == real(b); }

Device::Device(DeviceType type, DeviceIndex index) : type_(type), index_(index) {}

TensorOptions::TensorOptions() { *this = light(at::TensorOptions()); }
TensorOptions::TensorOptions(Device x) { *this = light(at::TensorOptions(real(x))); }
TensorOptions::TensorOptions(ScalarType x) { *this = light(at::TensorOptions(real(x))); }
TensorOptions::TensorOptions(TypeMeta x) { *this = light(at::TensorOptions(real(x))); }
TensorOptions TensorOptions::dtype(ScalarType x) const { return light(real(*this).dtype(real(x))); }
TensorOptions TensorOptions::dtype(TypeMeta x) const { return light(real(*this).dtype(real(x))); }
TensorOptions TensorOptions::device(Device x) const { return light(real(*this).device(real(x))); }

const int64_t& IntArrayRef::back() const { return real(*this).back(); }
std::vector<int64_t> IntArrayRef::vec() const { return real(*this).vec(); }
bool operator==(IntArrayRef a, IntArrayRef b) { return real(a).equals(real(b)); }

Tensor::Tensor() { new (this) at::Tensor(); }
Tensor::Tensor(const Tensor& other) { new (this) at::Tensor(real(other)); }
Tensor::Tensor(Tensor&& other) noexcept { new (this) at::Tensor(std::move(real(other))); }
Tensor::~Tensor() { real(*this).~Tensor(); }
Tensor& Tensor::operator=(const Tensor& other) & { return real(*this) = real(other), *this; }
Tensor& Tensor::operator=(Tensor&& other) & { return real(*this) = std::move(real(other)), *this; }

#define METHOD(name, parameters, ...) \
    Tensor::name parameters const { return light(real(*this).name(__VA_ARGS__)); }
bool METHOD(defined, ())
int64_t METHOD(dim, ())
int64_t METHOD(ndimension, ())
int64_t METHOD(numel, ())
int64_t METHOD(size, (int64_t dim), dim)
int64_t METHOD(stride, (int64_t dim), dim)
int64_t METHOD(element_size, ())
size_t METHOD(nbytes, ())
IntArrayRef METHOD(sizes, ())
IntArrayRef METHOD(strides, ())
bool METHOD(is_contiguous, (MemoryFormat format), real(format))
bool METHOD(is_cuda, ())
bool METHOD(is_cpu, ())
bool METHOD(is_floating_point, ())
DeviceIndex METHOD(get_device, ())
Device METHOD(device, ())
TypeMeta METHOD(dtype, ())
ScalarType METHOD(scalar_type, ())
TensorOptions METHOD(options, ())
void* METHOD(data_ptr, ())
Tensor METHOD(contiguous, (MemoryFormat format), real(format))
Tensor METHOD(clone, ())
Tensor METHOD(detach, ())
Tensor METHOD(cpu, ())
Tensor METHOD(cuda, ())
Tensor METHOD(to, (TensorOptions options), real(options))
Tensor METHOD(to, (ScalarType type), real(type))
Tensor METHOD(to, (TypeMeta type), real(type))
Tensor METHOD(view, (IntArrayRef sizes), real(sizes))
Tensor METHOD(view, (ScalarType type), real(type))
Tensor METHOD(view_as, (const Tensor& other), real(other))
Tensor METHOD(reshape, (IntArrayRef sizes), real(sizes))
Tensor METHOD(reshape_as, (const Tensor& other), real(other))
Tensor METHOD(expand, (IntArrayRef sizes), real(sizes))
Tensor METHOD(permute, (IntArrayRef dims), real(dims))
Tensor METHOD(transpose, (int64_t a, int64_t b), a, b)
Tensor METHOD(t, ())
Tensor METHOD(flatten, (int64_t first, int64_t last), first, last)
Tensor METHOD(squeeze, ())
Tensor METHOD(squeeze, (int64_t dim), dim)
Tensor METHOD(squeeze, (IntArrayRef dims), real(dims))
Tensor METHOD(unsqueeze, (int64_t dim), dim)
Tensor METHOD(select, (int64_t dim, int64_t index), dim, index)
Tensor METHOD(narrow, (int64_t dim, int64_t start, int64_t length), dim, start, length)
Tensor METHOD(new_empty, (IntArrayRef sizes, TensorOptions options), real(sizes), real(options))
Tensor METHOD(new_zeros, (IntArrayRef sizes, TensorOptions options), real(sizes), real(options))

#define IN_PLACE(name, parameters, ...) \
    Tensor& Tensor::name parameters const { \
        return real(*this).name(__VA_ARGS__), const_cast<Tensor&>(*this); \
    }
IN_PLACE(zero_, ())
IN_PLACE(fill_, (const Scalar& value), real(value))
IN_PLACE(copy_, (const Tensor& other), real(other))
IN_PLACE(add_, (const Tensor& other), real(other))

TypeProperties Tensor::type() const {
    return {real(*this).type().is_cuda(), light(real(*this).type().scalarType())};
}

#define TYPED(T, name) \
    template <> T* Tensor::data_ptr<T>() const { return real(*this).data_ptr<T>(); } \
    template <> T* Tensor::data<T>() const { return real(*this).data<T>(); } \
    template <> T* Tensor::mutable_data_ptr<T>() const { return real(*this).mutable_data_ptr<T>(); } \
    template <> const T* Tensor::const_data_ptr<T>() const { return real(*this).const_data_ptr<T>(); } \
    template <> T Tensor::item<T>() const { return real(*this).item<T>(); }
JUDGE_LIGHT_TYPES(TYPED)

// torch::empty differs from at::empty only by an option, requires_grad, that is left out here.
#define FACTORY(name, First) \
    Tensor functions::name(First first, TensorOptions options) { \
        return light(at::name(real(first), real(options))); \
    }
FACTORY(empty, IntArrayRef) FACTORY(empty_like, const Tensor&)
FACTORY(zeros, IntArrayRef) FACTORY(zeros_like, const Tensor&)
FACTORY(ones, IntArrayRef) FACTORY(ones_like, const Tensor&)

Tensor functions::full(IntArrayRef sizes, const Scalar& value, TensorOptions options) {
    return light(at::full(real(sizes), real(value), real(options)));
}

Tensor functions::full_like(const Tensor& like, const Scalar& value, TensorOptions options) {
    return light(at::full_like(real(like), real(value), real(options)));
}

std::optional<Device> functions::device_of(const Tensor& x) {
    const auto device = at::device_of(real(x));
    return device ? std::optional(light(*device)) : std::nullopt;
}

#define STREAM (*static_cast<std::ostringstream*>(stream_))
#define ADD(T, shown) void Complaint::add(T x) { STREAM << shown; }
Complaint::Complaint() : stream_(new std::ostringstream) {}
Complaint::~Complaint() { delete &STREAM; }
ADD(const char*, x) ADD(char, x) ADD(int, x) ADD(unsigned, x) ADD(long, x) ADD(unsigned long, x)
ADD(long long, x) ADD(unsigned long long, x) ADD(double, x)
ADD(IntArrayRef, real(x)) ADD(ScalarType, real(x)) ADD(TypeMeta, real(x)) ADD(Device, real(x))

void Complaint::raise(const char* otherwise) {
    TORCH_CHECK(false, STREAM.str().empty() ? otherwise : STREAM.str());
}

void not_implemented(const char* name, ScalarType type) {
    TORCH_CHECK_NOT_IMPLEMENTED(false, '"', name, "\" not implemented for '", real(type), "'");
}

#ifdef WITH_CUDA
void* cuda_stream(DeviceIndex device, bool current) {
    using namespace c10::cuda;
    return (current ? getCurrentCUDAStream(device) : getDefaultCUDAStream(device)).stream();
}

void check_cuda(int error, const char* file, const char* function, int line) {
    c10::cuda::c10_cuda_check_implementation(error, file, function, line, true);
}

void* enter_device(std::optional<Device> device) {
    return device ? new c10::cuda::CUDAGuard(real(*device)) : nullptr;
}

void leave_device(void* guard) { delete static_cast<c10::cuda::CUDAGuard*>(guard); }
#endif

namespace {

struct Mismatch {};

template <class T>
py::detail::make_caster<T> loaded(void* object) {
    py::detail::make_caster<T> caster;
    if (!caster.load(static_cast<PyObject*>(object), /*convert=*/true)) throw Mismatch();
    return caster;
}

struct Bound {
    PyMethodDef method;
    Function function;
    Caller caller;
    size_t arguments;
};

PyObject* attempt(PyObject* capsule, PyObject* const* arguments, Py_ssize_t count) {
    const auto& bound = *static_cast<Bound*>(PyCapsule_GetPointer(capsule, nullptr));
    HANDLE_TH_ERRORS
    try {
        if (size_t(count) != bound.arguments) throw Mismatch();
        return static_cast<PyObject*>(bound.caller(bound.function, (void**)arguments));
    } catch (const Mismatch&) {
        const char* name = bound.method.ml_name;
        return PyErr_Format(PyExc_TypeError, "%s(): incompatible function arguments", name);
    }
    END_HANDLE_TH_ERRORS
}

PyObject* call(PyObject* capsule, PyObject* const* arguments, Py_ssize_t count) {
    PyObject* result = attempt(capsule, arguments, count);
    judge_light_raised |= !result;
    return result;
}

}  // namespace

#define CONVERT(T) \
    void from_python(void* object, T& value) { value = py::detail::cast_op<T&&>(loaded<T>(object)); } \
    void* to_python(const T& value) { return py::cast(value).release().ptr(); }
JUDGE_LIGHT_PLAIN_ARGUMENTS(CONVERT)

void from_python(void* object, Tensor& value) {
    real(value) = py::detail::cast_op<at::Tensor&&>(loaded<at::Tensor>(object));
}

void from_python(void* object, std::optional<Tensor>& value) {
    if (object != Py_None) from_python(object, value.emplace());
}

void from_python(void* object, std::vector<Tensor>& values) {
    auto caster = loaded<std::vector<at::Tensor>>(object);
    for (auto& each : py::detail::cast_op<std::vector<at::Tensor>&>(caster)) values.push_back(light(each));
}

void sizes_from_python(void* object, std::vector<int64_t>& values) {
    auto caster = loaded<at::IntArrayRef>(object);
    values = py::detail::cast_op<at::IntArrayRef&>(caster).vec();
}

void* to_python(const Tensor& value) { return py::cast(real(value)).release().ptr(); }

void* to_python(const std::vector<Tensor>& values) {
    py::list list;
    for (const auto& each : values) list.append(real(each));
    return list.release().ptr();
}

void* none() { return py::none().release().ptr(); }

// A module is never unloaded, so what it needs is never freed.
void add_function(void* module, const char* name, Function function, Caller caller, size_t count) {
    auto* bound = new Bound{{strdup(name), (PyCFunction)(Function)call, METH_FASTCALL}, function, caller, count};
    auto capsule = py::reinterpret_steal<py::object>(PyCapsule_New(bound, nullptr, nullptr));
    auto callable = py::reinterpret_steal<py::object>(PyCFunction_New(&bound->method, capsule.ptr()));
    py::setattr(static_cast<PyObject*>(module), name, callable);
}

void* make_module(const char* name, void (*define)(void* module)) {
    HANDLE_TH_ERRORS
    auto* definition = new PyModuleDef{PyModuleDef_HEAD_INIT, name, nullptr, -1};
    auto module = py::reinterpret_steal<py::object>(PyModule_Create(definition));
    if (module) define(module.ptr());
    return module.release().ptr();
    END_HANDLE_TH_ERRORS
}

}  // namespace judge_light
