import pytest

from judge.forms.cuda.logs import CompilerLog
from judge.forms.cuda.pauses import build_paused, insert_pauses
from judge.forms.messages import ScalarArgument
from judge.forms.plan.launches import resolve
from judge.forms.plan.syntax import parse_plan
from judge.forms.submission import Submission
from judge.records.errors import CompileError, Stop
from judge.records.verdict import Verdict

SCALARS = {"M": 100, "d": 50}
KERNEL = "__global__ void attend(const float* __restrict__ Q, float* out, int M) { out[0] = M; }\n"


def plan(source=KERNEL, top="", **fields):
    launch = {"kernel": "attend", "grid": "[M]", "block": "[32]", "args": "[Q, output, M]"} | fields
    lines = "\n    ".join(f"{key}: {value}" for key, value in launch.items())
    return f"/* judge\nlaunches:\n  - {lines}\n{top}*/\n{source}"


def test_standard_headers_and_templates(build, manifest):
    headers = "math.h float.h stdint.h stdio.h cmath cfloat cstdint limits algorithm type_traits"
    source = "".join(f"#include <{name}>\n" for name in headers.split())
    source += """
    #include <cuda_runtime.h>
    #include <cuda_fp16.h>
    #include <cooperative_groups.h>
    #include <cub/warp/warp_reduce.cuh>
    #include "solve.h"
    constexpr float lowest = -INFINITY;
    constexpr int twice(int x) { return 2 * x; }
    namespace mine {
    template <int N, class T, bool B> __global__ void attend(T* out, size_t n, float s, bool b) {
        __shared__ uint32_t tile[N];
        tile[threadIdx.x] = twice(n);
        __syncthreads();
        out[0] = std::max(std::exp(s), lowest) + FLT_MAX + std::numeric_limits<T>::lowest()
                 + tile[b] + M_PI + isinf(s) + __half2float(half(s));
    }}
    """
    kernel = "mine::attend<max(64, cdiv(d, 32) * 32), float, d > 64>"
    program = build(
        plan(source, kernel=kernel, args="[output, M * 2**32, d ** -0.5, M > 1]"),
        [SCALARS, {"M": 1, "d": 128}],
    )
    shared = {name: kernel.static_shared_bytes for name, kernel in program.kernels.items()}
    assert shared == {"mine::attend<64, float, false>": 256, "mine::attend<128, float, true>": 512}
    assert resolve(program, manifest, SCALARS).entries[0].args == (
        "output",
        ScalarArgument("uint64", 100 * 2**32),
        ScalarArgument("float32", 50**-0.5),
        ScalarArgument("uint8", 1),
    )
    assert program.resources[0].name.startswith("mine::attend<")
    assert build_paused(program).stat().st_size > 0


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("// 注意\n" + text).encode("gbk"),
        lambda text: ("/* café */\n" + text).encode("latin-1"),
        lambda text: text.replace("/* judge", "/*  JUDGE:  ").replace("grid", "Grid").encode(),
        lambda text: text.replace("\n    ", "\n\t").encode(),
        lambda text: text.replace("\n", "\n * ", 5).replace("*/", " */").encode(),
        lambda text: text.replace("[cdiv(M, 4)]", "cdiv(M, 4)").encode(),
        lambda text: ("// see /* judge */ below\n/* judge this kindly */\n" + text).encode(),
    ],
)
def test_files_as_people_save_them(build, manifest, retype):
    program = build(retype(plan(grid="[cdiv(M, 4)]")))
    assert resolve(program, manifest, SCALARS).entries[0].launch.grid == (25, 1, 1)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (plan(kernel="atend"), "mine.cu:3: launch plan: unknown kernel 'atend'; did you mean 'att"),
        (plan(kernel="attend<4>"), "mine.cu:3: launch plan: 'attend<4>' does not name one kernel"),
        (plan(KERNEL.replace("global", "device")), "mine.cu:3: launch plan:"),
        (plan(grid="[N]"), "mine.cu:4: launch plan: unknown name 'N'"),
        (plan(grid="[M / 3]"), "not a whole number"),
        (plan(grid="[M // 0]"), "divides by zero"),
        (plan(grid="[1, 1, 1, 1]"), "one, two or three"),
        (plan(grid="[M"), "not valid YAML"),
        (plan(grid="[__import__('os')]"), "unknown name '__import__'"),
        (plan(blocks="[1]"), "unknown key 'blocks'; did you mean 'block'?"),
        (plan(args="[Q, output]"), "takes 3 arguments, but 'args' lists 2"),
        (plan(args="[Q, M, M]"), "'M' is a number, but parameter 2 of attend is a pointer"),
        (plan(args="[Q, output, K]"), "'K' is a buffer, but parameter 3"),
        (plan(args="[Q, output + 4, M]"), "pass it alone"),
        (plan(args="[Q, output, 2**31]"), "does not fit parameter 3 of attend (int)"),
        (plan(KERNEL.replace("float* out", "double* out")), "points to double"),
        (plan(top="options: [-I/etc]\n"), "the option '-I/etc' is not allowed"),
        (plan(top="scratch: {Q: 4}\n"), "scratch cannot be named 'Q'"),
        (plan(top="scratch: &a {s: 4}\noptions: *a\n"), "aliases"),
        (plan("template <int N = 1> " + KERNEL), "or attend<> for its defaults"),
        (plan(KERNEL + "void solve() { cudaDeviceSynchronize(); }"), "holds no host code"),
        (plan("#include <vector>\nstd::vector<int> all;\n" + KERNEL), "holds no host code"),
        (plan("#include <vector>\n" + KERNEL.replace("= M", "= oops")), '9: identifier "oops"'),
        (plan(args="[" + "M, " * 300 + "]"), "at most 256 arguments"),
        (plan() + plan(), "only one plan"),
        (plan("#include <cublas_v2.h>\n" + KERNEL), "cuBLAS is not allowed"),
        (plan(KERNEL.replace("= M", "= oops")), 'mine.cu:8: identifier "oops" is undefined'),
        (plan(KERNEL.replace("}", "")), 'expected a "}"'),
    ],
)
def test_mistakes_are_compile_errors(build, manifest, source, expected):
    with pytest.raises(CompileError) as caught:
        resolve(build(source), manifest, SCALARS)
    assert expected in caught.value.message


def test_errors_are_listed_by_line(build):
    with pytest.raises(CompileError) as caught:
        build(plan(KERNEL + "int x = a;\nint y = b;\n"), name="ядро 1.cu")
    assert [d.line for d in CompilerLog(caught.value.log).diagnostics("ядро 1.cu")] == [9, 10]


@pytest.mark.parametrize(
    ("source", "verdict", "expected"),
    [
        (plan(block="[64, 32]"), Verdict.RUNTIME_ERROR, "2048 threads"),
        (plan(grid="[M // 128]"), Verdict.RUNTIME_ERROR, "grid.x is 0"),
        (plan(grid="[1, 65536]"), Verdict.RUNTIME_ERROR, "grid.y is 65536"),
        (plan(shared="2**20"), Verdict.RUNTIME_ERROR, "shared memory"),
        (plan(top="scratch: {s: 2**33}\n"), Verdict.MEMORY_LIMIT, "8,192 MiB of scratch"),
    ],
)
def test_what_the_card_would_refuse(build, manifest, source, verdict, expected):
    with pytest.raises(Stop) as caught:
        resolve(build(source), manifest, SCALARS)
    assert (caught.value.verdict, expected in caught.value.message) == (verdict, True)


def test_options_reach_the_compiler_and_denormals_are_kept(build):
    source = "__global__ void attend(float* Q, float* out, int M) { out[0] = Q[0] * SCALE; }"
    options = "-DSCALE=3.f, -O3, --std=c++20, --maxrregcount=64, --expt-relaxed-constexpr"
    assert ".ftz" not in build(plan(source, f"options: [{options}]\n")).ptx.read_text()
    assert ".ftz" in build(plan(source, "options: -DSCALE=3.f -use_fast_math\n")).ptx.read_text()


def test_a_launch_that_is_off_needs_no_instance(build, manifest):
    source = (
        "template <int N> __global__ void attend(float*, float*, int) { static_assert(N < 9); }"
    )
    program = build(plan(source, kernel="attend<d>", when="d < 9"), [SCALARS, {"M": 1, "d": 8}])
    assert list(program.kernels) == ["attend<8>"]
    assert resolve(program, manifest, SCALARS).entries == ()


def test_pauses_follow_entries_and_block_barriers_only():
    ptx = """.visible .entry k(.param .u64 p) .maxntid 32 {
    // bar.sync 0; in a comment
    bar.sync 0; bar.warp.sync -1; barrier.sync.aligned 1, 64; bar.arrive 1, 64;
    { bar.red.or.pred %p1, 0, %p2; } mbarrier.arrive.b64 %r, [%a]; }"""
    assert insert_pauses(ptx).count("nanosleep") == 4


def test_the_standard_mathematics_as_nvcc_has_it(build):
    source = """
    #include <cmath>
    #include <cstdlib>
    #include <stdbool.h>
    using namespace std;
    #define type float
    __global__ void attend(T* Q, type* out, int M) {
        const T x = Q[0];
        static_assert(sizeof(sqrt(x)) == 4 && sizeof(std::exp(x)) == 4 && sizeof(fmax(x, x)) == 4);
        static_assert(sizeof(sqrt(M)) == 8 && sizeof(std::pow(2, x)) == 8);
        out[0] = exp(x) / sqrt(M) + abs(M) + std::max(x, 1.f) + fmax(x, 0) + log2(M) + ON;
    }"""
    assert build(plan(source, "options: [-DT=float, -DON]\n")).log == ""


def test_all_of_cub_means_its_device_side(build):
    source = "#include <cub/cub.cuh>\nusing Sum = cub::BlockReduce<float, 32>;\n" + KERNEL
    assert list(build(plan(source)).kernels) == ["attend"]


@pytest.mark.parametrize(
    "comment",
    [
        "judge scratch: {s: max(M, 4)}\n   launches: [{kernel: k<d, 2>, grid: cdiv(M, 4), REST}]",
        "judge {scratch: {s: M}, launches: [{kernel: k<d,2>, grid: [cdiv(M,4)], REST}]} ",
        "judge # one pass\nscratch:\n  s: M\n    * 1\n"
        "launches:\n- {kernel: 'k<d, 2>', grid: 25, REST}  # all rows\n",
    ],
)
def test_plans_as_people_type_them(manifest, comment):
    source = f"/* {comment}*/".replace("REST", "block: 1, args: []")
    parsed = parse_plan(Submission.from_bytes(source.encode(), "mine.cu"), manifest.signature)
    (launch,) = parsed.launches
    assert (parsed.scratch["s"].value(SCALARS), launch.grid[0].value(SCALARS)) == (100, 25)
    assert launch.instance(SCALARS) == "k<50, 2>"


def test_no_source_makes_the_search_for_kernels_endless(build):
    comment = "// __global__ " + "__a__() " * 200 + "\n// " + "__global__" * 50_000 + "\n"
    with pytest.raises(CompileError, match="did you mean 'attend'"):
        build(plan(comment + KERNEL, kernel="atend"))


def test_kernels_keep_their_symbols_where_nothing_can_demangle(monkeypatch):
    log = (
        "Function properties for _Z1kv\n 0 bytes stack frame, 0 bytes spill stores\n"
        "ptxas info : Used 4 registers"
    )
    assert CompilerLog(log).resources["_Z1kv"].name == "k"
    monkeypatch.setenv("PATH", "/nowhere")
    assert CompilerLog(log).resources["_Z1kv"].name == "_Z1kv"
