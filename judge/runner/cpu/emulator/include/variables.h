// What the translator turns variables into. Not in the prelude, since g++ forgets a constructor's
// priority when it precompiles a header.
#pragma once

namespace judge_cpu {

// link.sh tells these constructors from the submission's own by their priority.
#define JUDGE_DECLARATION __attribute__((init_priority(101)))

template <class T, Space space, class Name> struct Padded {
    Padded() { declare(&value, sizeof value, margin, space, Name::text()); }
    char before[margin];
    alignas(1024) T value;
    char after[margin];
};
template <class T, Space space, class Name> inline Padded<T, space, Name> storage JUDGE_DECLARATION;

// A variable with an initialiser stays where it is, without margins.
template <auto address, Space space, class Name> struct InPlace {
    InPlace() { declare(address, sizeof *address, 0, space, Name::text()); }
};
template <auto address, Space space, class Name>
inline InPlace<address, space, Name> in_place JUDGE_DECLARATION;

}  // namespace judge_cpu
