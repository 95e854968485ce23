#pragma once

namespace cooperative_groups {
using namespace judge_cpu::groups;
}
