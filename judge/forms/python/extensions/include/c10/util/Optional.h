// load_inline has included all of it already.
#include <torch/types.h>
