// NVTX as it behaves where no profiler listens.
#pragma once

typedef unsigned long long nvtxRangeId_t;
enum nvtxColorType_t { NVTX_COLOR_UNKNOWN, NVTX_COLOR_ARGB };
enum nvtxMessageType_t { NVTX_MESSAGE_UNKNOWN, NVTX_MESSAGE_TYPE_ASCII, NVTX_MESSAGE_TYPE_UNICODE };
struct nvtxEventAttributes_t {
    unsigned short version, size;
    unsigned category;
    int colorType;
    unsigned color;
    int messageType;
    union {
        const char* ascii;
        const wchar_t* unicode;
    } message;
};
#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE sizeof(nvtxEventAttributes_t)
#define NVTX_NO_PUSH_POP_TRACKING (-2)

#define JUDGE_NVTX(suffix, Label)                                                  \
    inline void nvtxMark##suffix(const Label*) {}                                  \
    inline int nvtxRangePush##suffix(const Label*) { return NVTX_NO_PUSH_POP_TRACKING; } \
    inline nvtxRangeId_t nvtxRangeStart##suffix(const Label*) { return 0; }
JUDGE_NVTX(, char)
JUDGE_NVTX(A, char)
JUDGE_NVTX(W, wchar_t)
JUDGE_NVTX(Ex, nvtxEventAttributes_t)
#undef JUDGE_NVTX
inline int nvtxRangePop() { return NVTX_NO_PUSH_POP_TRACKING; }
inline void nvtxRangeEnd(nvtxRangeId_t) {}
