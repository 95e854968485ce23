// NV_IF_TARGET and its kin choose their side where they are defined, so they are defined again
// whenever __CUDA_ARCH__ comes or goes.
#ifdef _NV__TARGET_MACROS
#undef _NV__TARGET_MACROS
#include <nv/detail/__target_macros>
#endif
