// libcu++ has these only for a CUDA compiler. As elsewhere here, a copy finishes at once.
#pragma once

namespace cuda {

template <class Group, class Size, thread_scope scope, class Completion>
JUDGE_INLINE void memcpy_async(const Group& group, void* to, const void* from, Size size,
                               barrier<scope, Completion>&) {
    judge_cpu::groups::memcpy_async(group, to, from, size_t(size));
}

template <class Size, thread_scope scope, class Completion>
JUDGE_INLINE void memcpy_async(void* to, const void* from, Size size, barrier<scope, Completion>&) {
    judge_memcpy(to, from, size_t(size));
}

}  // namespace cuda
