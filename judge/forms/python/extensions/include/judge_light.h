// The part of torch's C++ interface that extensions use most, without torch's headers.
//
// Nothing is computed here. Each object holds the bytes of torch's own, and each function is
// defined in bridge.cpp, as a call of torch's function of the same name. A name keeps torch's
// parameters, conversions and defaults. Whatever is left out must fail to compile, and never mean
// something else: the stock build then decides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#define JUDGE_LIGHT_TYPES(_) \
    _(uint8_t, Byte) _(int8_t, Char) _(int16_t, Short) _(int, Int) _(int64_t, Long) \
    _(float, Float) _(double, Double) _(bool, Bool)

namespace judge_light {

enum class ScalarType : int8_t {
    Byte, Char, Short, Int, Long, Half, Float, Double, Bool = 11, BFloat16 = 15
};
enum class DeviceType : int8_t { CPU, CUDA };
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
using DeviceIndex = int8_t;

struct TypeMeta {
    ScalarType toScalarType() const;

  private:
    uint16_t bytes_;
    TypeMeta();
};
bool operator==(TypeMeta, TypeMeta);
bool operator==(TypeMeta, ScalarType);
inline bool operator==(ScalarType a, TypeMeta b) { return b == a; }
inline bool operator!=(TypeMeta a, TypeMeta b) { return !(a == b); }
inline bool operator!=(TypeMeta a, ScalarType b) { return !(a == b); }
inline bool operator!=(ScalarType a, TypeMeta b) { return !(b == a); }

struct Device final {
    Device(DeviceType type, DeviceIndex index = -1);
    DeviceType type() const noexcept { return type_; }
    DeviceIndex index() const noexcept { return index_; }
    bool is_cuda() const noexcept { return type_ == DeviceType::CUDA; }
    bool is_cpu() const noexcept { return type_ == DeviceType::CPU; }
    bool operator==(const Device& o) const noexcept { return type_ == o.type_ && index_ == o.index_; }
    bool operator!=(const Device& o) const noexcept { return !(*this == o); }

  private:
    DeviceType type_;
    DeviceIndex index_;
};

struct TensorOptions {
    TensorOptions();
    TensorOptions(Device);
    TensorOptions(DeviceType type) : TensorOptions(Device(type)) {}
    TensorOptions(ScalarType);
    TensorOptions(TypeMeta);
    TensorOptions dtype(ScalarType) const;
    TensorOptions dtype(TypeMeta) const;
    TensorOptions device(Device) const;
    TensorOptions device(DeviceType type, DeviceIndex index) const { return device(Device(type, index)); }

  private:
    unsigned char bytes_[16];
};

class IntArrayRef {
  public:
    IntArrayRef() : data_(nullptr), size_(0) {}
    IntArrayRef(const int64_t& one) : data_(&one), size_(1) {}
    IntArrayRef(const int64_t* data, size_t size) : data_(data), size_(size) {}
    IntArrayRef(const std::vector<int64_t>& all) : data_(all.data()), size_(all.size()) {}
    IntArrayRef(const std::initializer_list<int64_t>& all) : IntArrayRef(all.begin(), all.size()) {}
    IntArrayRef(const IntArrayRef&) = default;
    // torch refuses to assign a temporary list, and so this refuses all but its own type.
    IntArrayRef& operator=(const IntArrayRef&) = default;
    IntArrayRef& operator=(int64_t) = delete;
    template <class T> IntArrayRef& operator=(std::initializer_list<T>) = delete;

    const int64_t& operator[](size_t index) const { return data_[index]; }
    const int64_t* data() const { return data_; }
    const int64_t* begin() const { return data_; }
    const int64_t* end() const { return data_ + size_; }
    const int64_t& back() const;
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    std::vector<int64_t> vec() const;

  private:
    const int64_t* data_;
    size_t size_;
};
bool operator==(IntArrayRef, IntArrayRef);
inline bool operator!=(IntArrayRef a, IntArrayRef b) { return !(a == b); }

struct Scalar {
    Scalar(bool value) : kind_(ScalarType::Bool), whole_(value) {}
    Scalar(int value) : kind_(ScalarType::Long), whole_(value) {}
    Scalar(int64_t value) : kind_(ScalarType::Long), whole_(value) {}
    Scalar(float value) : kind_(ScalarType::Double), real_(value) {}
    Scalar(double value) : kind_(ScalarType::Double), real_(value) {}
    template <class T> Scalar(T*) = delete;

    ScalarType kind_;
    int64_t whole_ = 0;
    double real_ = 0;
};

struct TypeProperties {
    bool is_cuda() const { return cuda_; }
    ScalarType scalarType() const { return type_; }

    bool cuda_;
    ScalarType type_;
};

class Tensor {
  public:
    Tensor();
    Tensor(const Tensor&);
    Tensor(Tensor&&) noexcept;
    ~Tensor();
    // In torch, to assign to a temporary copies elements.
    Tensor& operator=(const Tensor&) &;
    Tensor& operator=(Tensor&&) &;

    bool defined() const;
    int64_t dim() const;
    int64_t ndimension() const;
    int64_t numel() const;
    int64_t size(int64_t dim) const;
    int64_t stride(int64_t dim) const;
    int64_t element_size() const;
    size_t nbytes() const;
    IntArrayRef sizes() const;
    IntArrayRef strides() const;
    bool is_contiguous(MemoryFormat = MemoryFormat::Contiguous) const;
    bool is_cuda() const;
    bool is_cpu() const;
    bool is_floating_point() const;
    DeviceIndex get_device() const;
    Device device() const;
    TypeMeta dtype() const;
    ScalarType scalar_type() const;
    TypeProperties type() const;
    TensorOptions options() const;

    void* data_ptr() const;
    template <class T> T* data_ptr() const;
    template <class T> T* data() const;
    template <class T> T* mutable_data_ptr() const;
    template <class T> const T* const_data_ptr() const;
    template <class T> T item() const;

    Tensor contiguous(MemoryFormat = MemoryFormat::Contiguous) const;
    Tensor clone() const;
    Tensor detach() const;
    Tensor cpu() const;
    Tensor cuda() const;
    Tensor to(TensorOptions) const;
    Tensor to(ScalarType) const;
    Tensor to(TypeMeta) const;
    Tensor view(IntArrayRef) const;
    Tensor view(ScalarType) const;
    Tensor view_as(const Tensor&) const;
    Tensor reshape(IntArrayRef) const;
    Tensor reshape_as(const Tensor&) const;
    Tensor expand(IntArrayRef) const;
    Tensor permute(IntArrayRef) const;
    Tensor transpose(int64_t, int64_t) const;
    Tensor t() const;
    Tensor flatten(int64_t = 0, int64_t = -1) const;
    Tensor squeeze() const;
    Tensor squeeze(int64_t) const;
    Tensor squeeze(IntArrayRef) const;
    Tensor unsqueeze(int64_t) const;
    Tensor select(int64_t dim, int64_t index) const;
    Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
    Tensor new_empty(IntArrayRef, TensorOptions = {}) const;
    Tensor new_zeros(IntArrayRef, TensorOptions = {}) const;
    Tensor& zero_() const;
    Tensor& fill_(const Scalar&) const;
    Tensor& copy_(const Tensor&) const;
    Tensor& add_(const Tensor&) const;

  private:
    void* bytes_;
};

// Apart, so that a call finds them only by a name that torch gives them too.
namespace functions {
Tensor empty(IntArrayRef, TensorOptions = {});
Tensor zeros(IntArrayRef, TensorOptions = {});
Tensor ones(IntArrayRef, TensorOptions = {});
Tensor full(IntArrayRef, const Scalar&, TensorOptions = {});
Tensor empty_like(const Tensor&, TensorOptions = {});
Tensor zeros_like(const Tensor&, TensorOptions = {});
Tensor ones_like(const Tensor&, TensorOptions = {});
Tensor full_like(const Tensor&, const Scalar&, TensorOptions = {});
std::optional<Device> device_of(const Tensor&);
}  // namespace functions

// The text of a failed check.
class Complaint {
  public:
    Complaint();
    ~Complaint();
    void add(const char*), add(char), add(int), add(unsigned), add(long), add(unsigned long);
    void add(long long), add(unsigned long long), add(double);
    void add(IntArrayRef), add(ScalarType), add(TypeMeta), add(Device);
    template <class T> auto add(const T& text) -> decltype(add(text.c_str())) { add(text.c_str()); }
    [[noreturn]] void raise(const char* otherwise);

  private:
    void* stream_;
};

template <class... Parts>
[[noreturn]] void fail(const char* otherwise, const Parts&... parts) {
    Complaint complaint;
    (complaint.add(parts), ...);
    complaint.raise(otherwise);
}

[[noreturn]] void not_implemented(const char* name, ScalarType);

void* cuda_stream(DeviceIndex, bool current);
void check_cuda(int error, const char* file, const char* function, int line);
void* enter_device(std::optional<Device>);
void leave_device(void*);

// Python's objects are void*. A type with no function here cannot be bound.
#define JUDGE_LIGHT_PLAIN_ARGUMENTS(_) \
    _(bool) _(int) _(unsigned) _(long) _(unsigned long) _(long long) _(unsigned long long) \
    _(float) _(double) _(std::vector<int>) _(std::vector<int64_t>)
#define JUDGE_LIGHT_DECLARE(T) void from_python(void*, T&); void* to_python(const T&);
JUDGE_LIGHT_PLAIN_ARGUMENTS(JUDGE_LIGHT_DECLARE)
JUDGE_LIGHT_DECLARE(Tensor)
JUDGE_LIGHT_DECLARE(std::vector<Tensor>)
#undef JUDGE_LIGHT_DECLARE
void from_python(void*, std::optional<Tensor>&);
void sizes_from_python(void*, std::vector<int64_t>&);
template <class T> void* to_python(const T&) = delete;
void* none();

using Function = void (*)();
using Caller = void* (*)(Function, void** arguments);
void add_function(void* module, const char* name, Function, Caller, size_t arguments);
void* make_module(const char* name, void (*define)(void* module));

}  // namespace judge_light
